//! A static library or an object: will its device code reach a program?

use std::collections::BTreeSet;

use fatbundle_format::container::Format;
use fatbundle_format::{Kind, Name, Result};
use foldhash::HashSet;

use crate::finding::codes;
use crate::model::{Entry, Form, Inventory, Unit};
use crate::runtime::ties::{names, stale};
use crate::runtime::{self, Definers, Reach, Scope, repair_command};
use crate::wording::count;
use crate::{Finding, Severity};

pub(super) fn check(scope: &Scope) -> Result<Vec<Finding>> {
    let members = scope.inventory.units();
    let mut library = Library {
        scope,
        reach: Reach::new(&members),
        definers: Definers::among(members.iter().copied()),
        present: HashSet::default(),
    };
    for entry in scope.entries() {
        library.present.extend(entry.offered());
        library.present.extend(entry.kernels());
    }

    let others: Vec<&Unit> = scope.with.iter().flat_map(|other| other.units()).collect();
    let stale = stale::find(&members, &others)?;
    let mut findings: Vec<Finding> = stale.iter().map(|it| it.finding()).collect();
    for member in members {
        if stale.iter().any(|it| it.unit.location == member.location) {
            continue;
        }
        if member.form == Form::Object || is_lto_bundle(member) {
            findings.extend(library.check(member).map(|it| it.at(&member.location)));
        }
    }
    Ok(findings)
}

struct Library<'a> {
    scope: &'a Scope<'a>,
    reach: Reach<'a>,
    definers: Definers<'a>,
    /// The kernels that have device code in any member or supplier.
    present: HashSet<&'a Name>,
}

impl<'a> Library<'a> {
    fn check(&self, member: &'a Unit) -> Option<Finding> {
        if let Some(first) = member.entries().next()
            && runtime::of(first.target().model).is_device_linked(member, &self.definers)
        {
            return None;
        }
        if let Some(removed) = self.removed_code(member) {
            return Some(removed);
        }

        let lost = self.reach.lost_in_plain_link(member);
        if (!lost.is_empty() || !member.is_host())
            && let Some(hopeless) = beyond_any_link(self.scope.inventory, member)
        {
            return Some(hopeless);
        }
        self.unfinished(member, &lost)
            .or_else(|| finished(member, &lost))
    }

    fn removed_code(&self, member: &Unit) -> Option<Finding> {
        let mut removed: Vec<&Name> = member.wanted().collect();
        removed.retain(|name| !self.present.contains(name));
        if removed.is_empty() || member.has_faults() || member.entries().any(Entry::is_opaque) {
            return None;
        }

        let message = format!(
            "its host code launches {}, whose device code was removed, as by llvm-strip or objcopy",
            count(removed.len(), "kernel")
        );
        let donor = " --from ORIGINAL_OBJECTS_OR_GOOD_BINARY";
        let fix = repair_command(self.scope.inventory.path(), donor);
        Some(
            codes::DEVICE_CODE_REMOVED
                .says(message)
                .symbols(removed)
                .fix(fix),
        )
    }

    /// `lost` are the kernels that a plain link would leave without device code.
    fn unfinished(&self, member: &Unit, lost: &BTreeSet<&Name>) -> Option<Finding> {
        let entry = member.entries().find(|entry| entry.needs_device_link())?;
        let has_kernels = member.wanted().chain(member.offered()).next().is_some();
        if (has_kernels || names::has_mark(member)) && lost.is_empty() {
            return None;
        }

        let runtime = runtime::of(entry.target().model);
        let message = format!(
            "needs the vendor's device link ({}); a plain linker drops its device code",
            runtime.driver(entry)
        );
        let mut finding = codes::NEEDS_DEVICE_LINK
            .says(message)
            .symbols(lost.iter().copied());
        // Device functions alone serve only another library's kernels, whose own link takes them in.
        if self.scope.finished && (has_kernels || runtime::awaits_link(member)) {
            finding = finding.rated(Severity::Error);
        }
        let inventory = self.scope.inventory;
        if !lost.is_empty() && inventory.is_archive() && runtime.can_be_finished() {
            finding = finding.fix(repair_command(inventory.path(), ""));
        }
        Some(finding)
    }
}

fn finished(member: &Unit, lost: &BTreeSet<&Name>) -> Option<Finding> {
    let asks_for_kernels = member.wanted().next().is_some();
    let is_self_contained = member
        .entries()
        .any(|entry| entry.is_finished() && entry.format() != Format::SYCL_REGISTRATION);
    if !lost.is_empty() || !(asks_for_kernels || is_self_contained) {
        return None;
    }
    Some(codes::READY.says("its device code is finished, and suits any linker"))
}

/// Under `-flto`, a driver's object is a plain bundle around the host's bitcode.
fn is_lto_bundle(unit: &Unit) -> bool {
    let images = unit
        .containers
        .iter()
        .flat_map(|container| &container.images);
    let mut hosts = images.filter(|image| image.is_host());
    !unit.is_host() && hosts.any(|host| host.kind().is_ok_and(|kind| kind == Kind::LlvmBitcode))
}

fn is_merged(unit: &Unit) -> bool {
    unit.containers.iter().any(|container| {
        container.format == Format::BUNDLE_SECTION && container.device_images().count() > 1
    })
}

/// Finds code in a member of `inventory` that not even the vendor's driver delivers.
pub(super) fn beyond_any_link(inventory: &Inventory, member: &Unit) -> Option<Finding> {
    let finding = if inventory.is_archive() && is_lto_bundle(member) {
        let message = "it was compiled with -flto into a bundle that is no object, so no link takes \
                       it from an archive";
        let fix = "compile the sources that have kernels with -fno-lto";
        codes::LTO_HIDES_CODE.says(message).fix(fix)
    } else if is_merged(member) {
        let message =
            "`ld -r` joined the device code of several objects, which the driver cannot take apart";
        let fix = "put the objects into an archive, or merge them with the driver's -r";
        codes::OBJECTS_MERGED.says(message).fix(fix)
    } else {
        return None;
    };
    Some(finding.symbols(BTreeSet::from_iter(member.offered())))
}
