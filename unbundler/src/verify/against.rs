//! `--against`: a file beside its inputs. Whose device code did not arrive?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::{Name, Region, Result};

use crate::Finding;
use crate::finding::codes;
use crate::model::{Entry, Inventory, Unit};
use crate::runtime::{self, RUNTIMES, Scope, mic, repair_command, sycl};
use crate::wording::{count, quote};

pub(super) fn check(scope: &Scope, inputs: &[Inventory]) -> Result<Vec<Finding>> {
    if inputs.is_empty() {
        return Ok(Vec::new());
    }
    let Some(linked) = scope.inventory.linked() else {
        return Ok(check_library(scope.inventory, inputs));
    };
    let Some(object) = linked.object()? else {
        return Ok(Vec::new());
    };

    let program = Program::read(scope, linked, &object, inputs)?;
    let mut findings = Vec::new();
    for input in inputs.iter().filter(|input| input.linked().is_none()) {
        for member in input.units() {
            let own = program.check_member(input, member)?;
            findings.extend(own.into_iter().map(|it| it.at(&member.location)));
        }
    }
    Ok(findings)
}

/// Returns the kernels of `unit` whose device code goes into the same link as its host code.
fn kernels_of(unit: &Unit) -> BTreeSet<&Name> {
    let mut kernels = BTreeSet::new();
    for entry in unit.entries() {
        if !runtime::of(entry.target().model).is_linked_apart() {
            kernels.extend(entry.offered());
        }
    }
    kernels
}

/// A linked file, with what it shows of the objects that went into it.
struct Program<'a> {
    unit: &'a Unit,
    images: Vec<Entry<'a>>,
    /// The kernels and symbols of those images.
    arrived: HashSet<&'a Name>,
    definitions: HashSet<Name>,
    has_all_symbols: bool,
    constant_data: Vec<Region>,
    wanted: HashSet<&'a Name>,
    /// Its MIC entries, without the mark of the compile.
    entry_stems: HashSet<&'a [u8]>,
    /// The kernels of the members whose symbols show that they were linked.
    of_linked_members: HashSet<&'a Name>,
}

impl<'a> Program<'a> {
    fn read(
        scope: &Scope<'a>,
        unit: &'a Unit,
        object: &Object,
        inputs: &'a [Inventory],
    ) -> Result<Self> {
        let mut program = Self {
            unit,
            images: scope.finished_entries(),
            arrived: HashSet::new(),
            definitions: object.definitions()?.into_iter().collect(),
            has_all_symbols: object.has_symbol_table(),
            constant_data: sycl::constant_data(object, &unit.containers).collect(),
            wanted: unit.wanted().chain(unit.launched(Model::Mic)).collect(),
            entry_stems: unit
                .launched(Model::Mic)
                .map(mic::without_build_suffix)
                .collect(),
            of_linked_members: HashSet::new(),
        };
        for image in &program.images {
            program.arrived.extend(image.offered());
            // SYCL's runtime goes by an image's record alone.
            if !image.is(Model::Sycl) {
                program.arrived.extend(image.exports());
            }
        }
        for member in inputs.iter().flat_map(Inventory::units) {
            if program.has_symbols_of(member) {
                program.of_linked_members.extend(member.wanted());
            }
        }
        Ok(program)
    }

    fn has_symbols_of(&self, member: &Unit) -> bool {
        let mut symbols = member.host().strong_exports.iter();
        symbols.any(|name| self.definitions.contains(name))
    }

    /// Returns whether `member` was linked, or `None` where the file does not tell.
    fn contains(&self, member: &Unit) -> Option<bool> {
        if self.has_symbols_of(member) {
            return Some(true);
        }

        let own: Vec<&Name> = member.wanted().chain(member.launched(Model::Mic)).collect();
        if !own.is_empty() {
            // Members may share an inline kernel, so one of them proves nothing.
            let is_shared = own.iter().all(|name| self.of_linked_members.contains(name));
            return Some(!is_shared && own.iter().all(|name| self.asks_for(name)));
        }
        if self.has_all_symbols || member.entries().all(|entry| entry.is(Model::Sycl)) {
            return Some(false);
        }
        None
    }

    fn asks_for(&self, kernel: &Name) -> bool {
        self.wanted.contains(kernel) || self.entry_stems.contains(mic::without_build_suffix(kernel))
    }

    /// HIP and CUDA register each kernel by a literal name.
    fn has_literal(&self, kernel: &Name) -> Result<bool> {
        let literal = [kernel.as_bytes(), b"\0"].concat();
        let mut is_found = false;
        for data in &self.constant_data {
            data.search(&literal, |_| {
                is_found = true;
                Ok(())
            })?;
        }
        Ok(is_found)
    }

    fn check_member(&self, input: &Inventory, member: &Unit) -> Result<Vec<Finding>> {
        let mut lost = kernels_of(member);
        lost.retain(|name| !self.arrived.contains(name));
        let mut went_in = Some(true);
        if input.is_archive() {
            went_in = self.contains(member);
        }
        if went_in.is_none()
            && let Some(kernel) = lost.first()
        {
            went_in = Some(self.has_literal(kernel)?);
        }
        // A registration object has no host code to leave traces, and a member may be linked in part.
        if went_in != Some(true) {
            let own: HashSet<&Name> = member.launched(Model::Sycl).collect();
            lost.retain(|name| self.wanted.contains(name) && !own.contains(name));
        }

        let mut findings = Vec::new();
        if !lost.is_empty() {
            findings.push(self.lost_kernels(input, member, lost));
        }
        for runtime in RUNTIMES {
            findings.extend(runtime.check_arrival(self.unit, member, went_in));
        }
        Ok(findings)
    }

    fn lost_kernels(&self, input: &Inventory, member: &Unit, lost: BTreeSet<&Name>) -> Finding {
        let fix = if member.entries().any(|entry| entry.is(Model::Sycl)) {
            let donor = format!(" --from {}", quote(&input.path().to_name()));
            repair_command(&self.unit.location.file, &donor)
        } else if member.entries().any(|entry| entry.is(Model::OpenMp)) {
            repair_command(input.path(), "") + ", and link again"
        } else {
            "link with the compiler driver that built it, and with its offload options".into()
        };
        let rule = if member.host().offload_entries.is_empty() {
            codes::KERNEL_MISSING
        } else {
            codes::ENTRY_MISSING
        };
        let kernels = count(lost.len(), "kernel");
        let message = format!("{kernels} did not arrive: {}", self.why_lost(member));
        rule.says(message).symbols(lost).fix(fix)
    }

    fn why_lost(&self, member: &Unit) -> &'static str {
        if !member.entries().any(Entry::needs_device_link) {
            if member.host().exports.is_empty() {
                return "nothing refers to this registration object, so the linker skipped it";
            }
            return "its device code was dropped in or after the link";
        }

        let models: HashSet<Model> = member.entries().map(|it| it.target().model).collect();
        if !self
            .images
            .iter()
            .any(|it| models.contains(&it.target().model))
        {
            "the link did no device link, so the device code was dropped"
        } else if member.has(Format::OFFLOAD_BINARY) {
            "the driver did not pick it up; it is new-driver code, which needs that driver, and in \
             an archive a fat object beside it"
        } else if member.host().symbol_rows.is_empty() && member.name().is_some() {
            "the member has no .tgtsym, so the driver passed it over"
        } else {
            "the driver did not see this input; on Windows it must come before /link"
        }
    }
}

/// Checks a library beside the objects that it was made from.
fn check_library(library: &Inventory, inputs: &[Inventory]) -> Vec<Finding> {
    let members = library.units();
    let present: HashSet<&Name> = members.iter().flat_map(|unit| unit.offered()).collect();
    let defined: HashSet<&Name> = members
        .iter()
        .flat_map(|it| &it.host().strong_exports)
        .collect();

    let mut findings = Vec::new();
    for object in inputs.iter().flat_map(Inventory::units) {
        let mut symbols = object.host().strong_exports.iter();
        if !symbols.any(|name| defined.contains(name)) {
            continue;
        }
        // A MIC half goes into the companion.
        let images = object.entries().filter(|entry| !entry.is(Model::Mic));
        let mut lost: BTreeSet<&Name> = images.flat_map(Entry::offered).collect();
        lost.retain(|name| !present.contains(name));
        if lost.is_empty() {
            continue;
        }

        let kernels = count(lost.len(), "kernel");
        let message = format!("its host code is there, but {kernels} did not arrive");
        let donor = format!(" --from {}", quote(&object.location.file.to_name()));
        let finding = codes::KERNEL_MISSING.says(message).at(&object.location);
        findings.push(
            finding
                .symbols(lost)
                .fix(repair_command(library.path(), &donor)),
        );
    }
    findings
}
