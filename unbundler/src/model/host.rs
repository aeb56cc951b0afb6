//! What the host code of an object or linked file defines and needs.

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::bundle_sections;
use fatbundle_format::container::sycl_object::MARK_PREFIX;
use fatbundle_format::host::Object;
use fatbundle_format::{Name, Result, requests};

/// What the host code of an object or linked file defines and needs.
#[derive(Default)]
pub struct Host {
    /// The kernels in LLVM's table of offload entries, which serves several programming models.
    pub offload_entries: BTreeSet<Name>,
    /// The rows of `.tgtsym`: a target id, and a symbol that its code defines.
    pub symbol_rows: Vec<(Name, Name)>,
    /// The global symbols that an object defines.
    pub exports: Vec<Name>,
    /// Those of the exports that no other object may define.
    pub strong_exports: Vec<Name>,
    /// The symbols that it leaves undefined.
    pub imports: Vec<Name>,
    /// Those imports of an object for which a linker takes in no member.
    pub weak_imports: HashSet<Name>,
    /// The shared libraries that a linked file needs.
    pub libraries: Vec<Name>,
    /// Whether it has the intermediate code that Intel's compilers write under `-ipo`.
    pub has_intermediate_code: bool,
}

impl Host {
    pub(super) fn read(object: &Object) -> Result<Self> {
        let mut host = Self {
            symbol_rows: bundle_sections::device_symbols(object)?,
            offload_entries: requests::entries(object)?.into_iter().collect(),
            has_intermediate_code: object.sections_where(is_intermediate).next().is_some(),
            ..Self::default()
        };
        if object.is_linked() {
            let imports = object.imports()?;
            host.imports = imports.symbols;
            host.libraries = imports.libraries;
            return Ok(host);
        }

        let symbols = object.symbols()?;
        // `repair` makes one group of a marked member and its copies. That weakens no symbol.
        let mut exports = symbols.iter().filter(|symbol| symbol.is_exported());
        let has_mark = exports.any(|symbol| symbol.name.starts_with(MARK_PREFIX.as_bytes()));
        let groups_weaken = !(has_mark && object.elf().is_some());
        for symbol in symbols {
            if !symbol.global {
                continue;
            }
            if !symbol.defined {
                if !symbol.is_required() {
                    host.weak_imports.insert(symbol.name.clone());
                }
                host.imports.push(symbol.name);
                continue;
            }
            // In COFF, inline functions are ordinary definitions in sections that may be discarded.
            let is_discardable = |section| groups_weaken && object.is_in_group(section);
            let may_be_discarded = symbol.section.is_none_or(is_discardable);
            if !symbol.weak && !may_be_discarded {
                host.strong_exports.push(symbol.name.clone());
            }
            host.exports.push(symbol.name);
        }
        Ok(host)
    }

    /// Returns the imports for which a linker takes in a member of a library.
    pub fn required_imports(&self) -> impl Iterator<Item = &Name> {
        let imports = self.imports.iter();
        imports.filter(|name| !self.weak_imports.contains(*name))
    }

    /// Returns whether it needs a symbol whose name starts with `prefix`.
    pub fn imports_any(&self, prefix: &str) -> bool {
        let prefix = prefix.as_bytes();
        self.imports.iter().any(|name| name.starts_with(prefix))
    }

    /// Returns whether the name of a library or symbol that it needs holds one of `parts`.
    pub fn needs_any(&self, parts: &[&str]) -> bool {
        let mut names = self.libraries.iter().chain(&self.imports);
        names.any(|name| parts.iter().any(|part| name.contains(part)))
    }
}

fn is_intermediate(section: &Name) -> bool {
    section.contains("_ILDATA") || section.starts_with(b".il_")
}
