//! The compiler and the flags for one device link.

use std::collections::BTreeSet;
use std::fmt::Display;

use fatbundle_format::host::Object;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::model::{Entry, Unit};

/// Names the compiler for the models that have no variable of their own. `CXX` is too often the
/// host's.
pub const COMPILER_VARIABLE: &str = "FATBUNDLE_CXX";

/// So many bytes of `.comment` are searched for the compiler's name.
const LONGEST_COMMENT: u64 = 4096;

/// How one device link is done.
pub struct Recipe {
    /// The environment variable that may name the compiler.
    pub variable: &'static str,
    /// The programs to look for, the best first.
    pub compilers: Vec<String>,
    /// What the compiler gets besides the user's flags.
    pub flags: Vec<String>,
    /// What the link leaves out.
    pub warnings: Vec<String>,
}

/// The unlinked images of one module.
pub struct UnlinkedModule<'a> {
    /// The object that holds them.
    pub unit: &'a Unit,
    /// The images.
    pub entries: Vec<Entry<'a>>,
}

impl Recipe {
    /// Returns a recipe without flags.
    pub fn new(variable: &'static str, compilers: &[&str]) -> Self {
        Self {
            variable,
            compilers: compilers.iter().map(|&name| name.into()).collect(),
            flags: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Adds flags behind those that it has.
    pub(super) fn add(&mut self, flags: &[&str]) {
        self.flags.extend(flags.iter().map(|&flag| flag.into()));
    }

    /// Makes it a relocatable link by clang, which embeds the device code and registers it.
    ///
    /// `object` is one of the inputs, and `given` are the user's flags.
    pub(super) fn link_by_clang(&mut self, object: &Object, given: &[String]) -> Result<()> {
        let mut comment = Name::default();
        if let Some(section) = object.find_section(".comment") {
            comment = object.section_data(section).head(LONGEST_COMMENT)?.into();
        }
        // Another clang may not read the bitcode, so the version that built the object comes first.
        if let Some((_, rest)) = comment.text().split_once("clang version ") {
            let major: String = rest.chars().take_while(char::is_ascii_digit).collect();
            self.compilers.insert(0, format!("clang-{major}"));
        }
        if comment.contains("AMD clang") {
            self.compilers.sort_by_key(|name| !name.starts_with("amd"));
        }

        self.add(&["-fPIC", "-r"]);
        if let Some(triple) = foreign_triple(object)
            && !is_given(given, &["--target", "-target"])
        {
            self.flags.push(format!("--target={triple}"));
        }
        Ok(())
    }

    /// Returns those of `gpus` for which each of `modules` has an image that `serves` it.
    ///
    /// A linker would leave the others incomplete, so each of those gets a warning.
    pub(super) fn shared_gpus<G: Ord + Display>(
        &mut self,
        gpus: BTreeSet<G>,
        modules: &[UnlinkedModule],
        serves: impl Fn(Entry, &G) -> bool,
    ) -> Result<Vec<G>> {
        let mut shared = Vec::new();
        let mut lacks = Vec::new();
        for gpu in gpus {
            let mut all = modules.iter();
            match all.find(|it| !it.entries.iter().any(|&entry| serves(entry, &gpu))) {
                Some(module) => {
                    lacks.push(format!("{} has no code for {gpu}", module.unit.location));
                }
                None => shared.push(gpu),
            }
        }

        if shared.is_empty() {
            let cause = format!("its members share no architecture: {}", Name::list(lacks));
            return Err(Error::refused(cause).hint("compile them all for the same GPUs"));
        }
        for lack in lacks {
            let warning = format!("{lack}, so the device link leaves that out");
            self.warnings.push(warning);
        }
        Ok(shared)
    }
}

/// Returns whether one of the user's flags starts with one of `prefixes`.
pub(super) fn is_given(given: &[String], prefixes: &[&str]) -> bool {
    let mut flags = given.iter();
    flags.any(|flag| prefixes.iter().any(|prefix| flag.starts_with(prefix)))
}

/// Returns the triple of an ELF object's GNU toolchain, where that is not this machine's own.
pub fn foreign_triple(object: &Object) -> Option<String> {
    let arch = object.elf()?.arch();
    if arch.starts_with(std::env::consts::ARCH) {
        return None;
    }
    Some(format!("{arch}-linux-gnu"))
}

/// Returns the headers of `unit`, and fails unless it is an ELF object.
pub(super) fn elf_object(unit: &Unit) -> Result<Object> {
    unit.object()?.filter(Object::is_elf).ok_or_else(|| {
        let cause = "this device code can be finished only in ELF, as COFF has no relocatable link";
        Error::unsupported(cause).hint("link the program with clang")
    })
}
