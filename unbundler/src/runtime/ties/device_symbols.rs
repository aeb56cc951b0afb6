//! What the unlinked device code of one object defines and needs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::gpu::Model;
use fatbundle_format::image::definitions::{self, Linkage};
use fatbundle_format::{Kind, Name, Result, stream};

use crate::model::{Entry, Unit, examine};

/// The symbols of one object's unlinked code for one model, over all of its targets.
#[derive(Default)]
pub struct DeviceSymbols {
    /// The symbols that other objects can use.
    pub exports: BTreeMap<Name, Linkage>,
    /// The symbols that it needs.
    pub imports: BTreeSet<Name>,
    /// The symbols that it uses only if something defines them.
    pub weak_imports: BTreeSet<Name>,
    /// Its variables, those that only it sees included.
    pub variables: BTreeMap<Name, Linkage>,
    /// Whether it may have variables that its images do not show.
    pub may_hide_variables: bool,
    /// Whether it may need symbols that its images do not show.
    pub may_hide_imports: bool,
}

impl DeviceSymbols {
    /// Reads the unlinked images that `unit` has for `model`.
    pub fn of(unit: &Unit, model: Model) -> Result<Self> {
        let has_code = unit.unlinked(model).next().is_some();
        let mut symbols = Self {
            may_hide_variables: has_code,
            may_hide_imports: has_code,
            ..Self::default()
        };
        for entry in unit.unlinked(model) {
            symbols
                .add(entry)
                .map_err(|fault| fault.within(&unit.location))?;
            stream::release(&entry.image().data);
        }
        if symbols.may_hide_variables {
            symbols.add_variables_of_host(unit)?;
        }
        Ok(symbols)
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        let kind = entry.kind().unwrap_or(Kind::Opaque);
        if matches!(kind, Kind::CudaLto | Kind::Opaque) {
            return Ok(());
        }
        self.may_hide_imports &= kind == Kind::Ptx;
        self.imports.extend(entry.imports().iter().cloned());
        if let Some(details) = entry.details() {
            self.weak_imports
                .extend(details.weak_imports.iter().cloned());
        }
        for name in entry.exports() {
            self.exports.entry(name.clone()).or_insert(Linkage::Strong);
        }

        let Some(definitions) = definitions::read(&examine::at_hand(entry.image())?.data)? else {
            return Ok(());
        };
        self.may_hide_variables = false;
        for definition in definitions {
            let linkage = definition.linkage;
            if definition.is_variable {
                self.variables.insert(definition.name.clone(), linkage);
            }
            if linkage != Linkage::Internal {
                self.exports.insert(definition.name, linkage);
            }
        }
        Ok(())
    }

    /// The host has a symbol for each variable that it shares with the device.
    fn add_variables_of_host(&mut self, unit: &Unit) -> Result<()> {
        let Some(object) = unit.object()? else {
            return Ok(());
        };
        let strong: HashSet<&Name> = unit.host().strong_exports.iter().collect();
        for symbol in object.symbols()? {
            if symbol.is_exported() && !symbol.function && self.exports.contains_key(&symbol.name) {
                let linkage = if strong.contains(&symbol.name) {
                    Linkage::Strong
                } else {
                    Linkage::Inline
                };
                self.variables.insert(symbol.name, linkage);
            }
        }
        Ok(())
    }

    /// Returns the variables that other objects may define too, and that a link makes one.
    pub fn merged_variables(&self) -> impl Iterator<Item = &Name> {
        let variables = self.variables.iter();
        let merged = variables.filter(|(_, it)| matches!(it, Linkage::Inline | Linkage::Weak));
        merged.map(|(name, _)| name)
    }
}
