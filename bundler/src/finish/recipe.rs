//! How a runtime's device link is done.

use std::collections::BTreeSet;

use fatbundle_format::host::Object;
use fatbundle_format::{Error, Name, Result};

use fatbundle_unbundler::model::{Entry, Unit};

#[derive(Default)]
pub struct Recipe {
    /// The environment variables that may name the compiler.
    pub variables: &'static [&'static str],
    /// The programs to look for, the best first.
    pub compilers: Vec<String>,
    pub flags: Vec<String>,
    pub warnings: Vec<String>,
}

/// Names the compiler for the models that have no variable of their own. `CXX` is too often the host's.
pub(super) const OWN_VARIABLE: &[&str] = &["FATBUNDLE_CXX"];

pub(super) fn is_given(given: &[String], prefixes: &[&str]) -> bool {
    given
        .iter()
        .any(|flag| prefixes.iter().any(|prefix| flag.starts_with(prefix)))
}

/// The triple of an ELF object's GNU toolchain, where that is not this machine's own.
pub fn foreign_triple(object: &Object) -> Option<String> {
    let arch = object.elf()?.arch();
    (!arch.starts_with(std::env::consts::ARCH)).then(|| format!("{arch}-linux-gnu"))
}

/// A relocatable link by clang, which embeds the device code and registers it. `others` are clang's further names.
pub(super) fn clang_link(object: &Object, given: &[String], others: &[&str]) -> Result<Recipe> {
    // A newer or older clang may not read the bitcode, so the version that built the object comes first.
    let comment = Name::from(
        object
            .section_data(object.find_section(".comment").unwrap_or(0))
            .head(4096)?,
    );
    let version =
        |(_, rest): (_, &str)| String::from_iter(rest.chars().take_while(char::is_ascii_digit));
    let versioned = comment
        .text()
        .split_once("clang version ")
        .map(version)
        .map(|number| format!("clang-{number}"));
    let mut compilers = Vec::from_iter(
        versioned
            .into_iter()
            .chain(others.iter().map(|&name| name.into())),
    );
    compilers.sort_by_key(|name| !(comment.contains("AMD clang") && name.starts_with("amd")));
    let target = foreign_triple(object).filter(|_| !is_given(given, &["--target", "-target"]));
    let flags = ["-fPIC".into(), "-r".into()]
        .into_iter()
        .chain(target.map(|triple| format!("--target={triple}")));
    Ok(Recipe {
        variables: OWN_VARIABLE,
        compilers,
        flags: flags.collect(),
        warnings: Vec::new(),
    })
}

pub(super) fn elf_object(unit: &Unit) -> Result<Object> {
    unit.object()?.filter(Object::is_elf).ok_or_else(|| {
        Error::unsupported(
            "this device code can be finished only in ELF, as COFF has no relocatable link",
        )
        .hint("link the program with clang")
    })
}

impl Recipe {
    /// Those of `candidates` that each of `modules` can supply. A linker would leave the others incomplete.
    pub(super) fn shared<T: Ord + std::fmt::Display>(
        &mut self,
        candidates: BTreeSet<T>,
        modules: &[(&Unit, Vec<Entry>)],
        supplies: impl Fn(Entry, &T) -> bool,
    ) -> Result<Vec<T>> {
        let (mut kept, mut lacks) = (Vec::new(), Vec::new());
        for candidate in candidates {
            match modules
                .iter()
                .find(|(_, code)| !code.iter().any(|&code| supplies(code, &candidate)))
            {
                Some((unit, _)) => {
                    lacks.push(format!("{} has no code for {candidate}", &unit.location))
                }
                None => kept.push(candidate),
            }
        }
        if kept.is_empty() {
            return Err(Error::refused(format!(
                "its members share no architecture: {}",
                Name::list(lacks)
            ))
            .hint("compile them all for the same GPUs"));
        }
        self.warnings.extend(
            lacks
                .into_iter()
                .map(|lack| format!("{lack}, so the device link leaves that out")),
        );
        Ok(kept)
    }
}
