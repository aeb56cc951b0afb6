//! Whether every kernel that SYCL host code names is registered, or will be.

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::container::sycl_names::is_kernel;
use fatbundle_format::gpu::{Arch, Model};
use fatbundle_format::{Kind, Name};

use super::{anchors, symbol_table};
use crate::finding::codes;
use crate::model::{Entry, Inventory, Unit};
use crate::runtime::{Reach, Scope, repair_command};
use crate::wording::count;
use crate::{Finding, Severity};

/// Checks a registered image against its record.
pub(super) fn image(entry: Entry) -> Option<Finding> {
    let record = entry.image().record()?;
    let target = entry.target();
    let is_garbled = entry.kind() == Some(Kind::Opaque) && !entry.image().data.is_empty();
    if is_garbled && target.arch == Arch::Spirv {
        let message = format!("a registered image for {target} is no SPIR-V module");
        let finding = codes::IMAGE_TARGET_MISMATCH.says(message);
        let finding = finding.symbols(entry.offered());
        return Some(finding.fix("rebuild the file or get an intact copy"));
    }

    let present: HashSet<&Name> = entry.kernels().chain(entry.exports()).collect();
    let mut absent: Vec<&Name> = record.names().collect();
    absent.retain(|name| is_kernel(name) && !present.contains(name));
    if absent.is_empty() || entry.is_opaque() {
        return None;
    }
    let message = format!(
        "an image for {target} is registered for {} that it does not hold",
        count(absent.len(), "kernel")
    );
    let finding = codes::KERNEL_NOT_IN_IMAGE.says(message).symbols(absent);
    Some(finding.fix("redo the device link, or wrap the right image"))
}

/// Checks that the kernels which a program or shared library launches are registered.
pub(super) fn program(scope: &Scope, linked: &Unit) -> Vec<Finding> {
    if !linked.launches_any(Model::Sycl) {
        return Vec::new();
    }
    let mut accounted: HashSet<&Name> = scope.explained_kernels().collect();
    // Early runtimes search an image that is registered without names.
    let mut in_unnamed = HashSet::new();
    for entry in scope.finished_entries() {
        accounted.extend(entry.offered());
        let record = entry.image().record();
        if record.is_some_and(|record| record.entries.is_empty()) {
            in_unnamed.extend(entry.kernels());
        }
    }

    let (unsure, missing): (Vec<&Name>, Vec<&Name>) = linked
        .launched(Model::Sycl)
        .filter(|name| !accounted.contains(name))
        .partition(|name| in_unnamed.contains(name));
    let mut findings = Vec::new();
    if !unsure.is_empty() {
        let message = "these kernels lie in an image that is registered without their names, \
                       which only some runtimes search";
        findings.push(codes::KERNEL_UNDECIDED.says(message).symbols(unsure));
    }
    if !missing.is_empty() {
        findings.push(missing_kernels(linked, missing));
    }
    findings
}

fn missing_kernels(linked: &Unit, missing: Vec<&Name>) -> Finding {
    if linked.has_faults() {
        let message =
            "no device code was found for these kernels, but parts of the file could not be read";
        return codes::KERNEL_UNDECIDED.says(message).symbols(missing);
    }

    let launched = linked.launched(Model::Sycl).count();
    let cause = match launched - missing.len() {
        0 => "no image registers any; it was probably linked without -fsycl".into(),
        arrived => format!(
            "only {arrived} arrived; the device link probably did not see one library or object"
        ),
    };
    let launched = count(launched, "SYCL kernel");
    let message = format!("the host code launches {launched}, but {cause}");
    let fix = repair_command(&linked.location.file, " --from GOOD_BINARY_OR_FAT_LIBRARY");
    codes::KERNEL_MISSING
        .says(message)
        .symbols(missing)
        .fix(fix)
}

/// Checks that a link will find the kernels of an object or of a library's members.
pub(super) fn library(inventory: &Inventory) -> Vec<Finding> {
    let members = inventory.units();
    let reach = Reach::new(&members);
    let library = Library {
        is_archive: inventory.is_archive(),
        has_stale_objects: !anchors::stale_registrations(&members).is_empty(),
        stranded: members
            .iter()
            .flat_map(|it| reach.lost_in_plain_link(it))
            .collect(),
        imported: members.iter().flat_map(|it| &it.host().imports).collect(),
        reach,
    };

    let mut findings = Vec::new();
    for member in &members {
        if !member.is_linked()
            && let Some(finding) = library.check(member)
        {
            let fix = repair_command(inventory.path(), "");
            findings.push(finding.at(&member.location).fix(fix));
        }
    }
    findings
}

struct Library<'a> {
    is_archive: bool,
    reach: Reach<'a>,
    /// Whether a member has changed since its registration object was made, which is said elsewhere.
    has_stale_objects: bool,
    /// The kernels that a plain link would leave without device code.
    stranded: HashSet<&'a Name>,
    imported: HashSet<&'a Name>,
}

impl<'a> Library<'a> {
    fn check(&self, member: &'a Unit) -> Option<Finding> {
        let unlisted = symbol_table::unlisted_kernels(member);
        if !unlisted.is_empty() && !self.reach.lost_in_plain_link(member).is_empty() {
            let message = "its kernels are not listed in .tgtsym, so the driver passes them over \
                           when this object is in an archive";
            let finding = codes::TGTSYM_MISSING.says(message).symbols(unlisted);
            if self.is_archive {
                return Some(finding);
            }
            return Some(finding.rated(Severity::Note));
        }

        if self.is_archive && !self.has_stale_objects && self.is_unreachable(member) {
            let message = "nothing refers to this registration object, so a linker skips it unless \
                           it is told to take the whole archive";
            let kernels = member.registered().filter(|name| is_kernel(name));
            return Some(
                codes::REGISTRATION_UNREACHABLE
                    .says(message)
                    .symbols(kernels),
            );
        }
        None
    }

    fn is_unreachable(&self, member: &Unit) -> bool {
        if !member.has(Format::SYCL_REGISTRATION) {
            return false;
        }
        let exports = &member.host().exports;
        let is_needed = member.registered().any(|name| self.stranded.contains(name));
        let is_referred_to = exports.iter().any(|name| self.imported.contains(name));
        exports.is_empty() || (is_needed && !is_referred_to)
    }
}
