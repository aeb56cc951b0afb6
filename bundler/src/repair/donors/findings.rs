//! What `verify` says of a file, as a repair needs it.

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::files::Tree;
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::verify::FileChecker;
use fatbundle_unbundler::wording::demangle;
use fatbundle_unbundler::{Checks, Finding, Inventory};

/// The faults of device code that must not be spread.
pub const DAMAGE: &[Rule] = &[
    codes::DAMAGED,
    codes::KERNEL_NOT_IN_IMAGE,
    codes::IMAGE_TARGET_MISMATCH,
];

/// Returns the findings of a plain `verify`, the gravest first. `tree` is where the file lies.
pub fn verify(inventory: &Inventory, tree: Option<&Tree>) -> Result<Vec<Finding>> {
    let checks = Checks {
        context: inventory.context.clone(),
        ..Checks::default()
    };
    let mut findings = FileChecker::new(&checks)?.check_in(inventory, tree)?;
    findings.sort_by_key(|finding| finding.severity);
    Ok(findings)
}

/// Returns a refusal that starts with `lead`, and goes on with what `finding` says.
pub fn refusal(finding: &Finding, lead: &str) -> Error {
    let mut cause = format!("{lead}: {}", finding.message);
    if !finding.symbols.is_empty() {
        cause += &format!(" ({})", Name::list(finding.symbols.iter().map(demangle)));
    }
    let refusal = Error::refused(cause).within(&finding.location);
    match &finding.fix {
        Some(fix) => refusal.hint(fix),
        None => refusal,
    }
}
