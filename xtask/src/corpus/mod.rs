//! Runs the product on what people ship.

mod packages;

use anyhow::Result;

pub use self::packages::PACKAGES;

pub fn run(names: &[&str]) -> Result<()> {
    let mut chosen = PACKAGES.iter().filter(|package| {
        names.is_empty() || names.contains(&package.name) || (names == ["small"] && package.is_small)
    });
    chosen.try_for_each(|package| package.fetch().map(drop))
}
