//! Whether every kernel that SYCL host code names is registered, or will be.

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::host::Object;
use fatbundle_format::target::{Arch, Model};
use fatbundle_format::{Kind, Name};

use super::{anchors, is_kernel, side_libraries::side_libraries_in, symbol_table};
use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::{Scope, repair_command};
use crate::survey::{Code, Part, Reach, Survey};
use crate::{Finding, Severity};

pub(super) fn image(code: &Code) -> Option<Finding> {
    let (record, target) = (code.image.record()?, code.target());
    if code.kind() == Some(Kind::Opaque)
        && target.arch == Arch::Spirv
        && !code.image.data.is_empty()
    {
        let finding = codes::IMAGE_TARGET_MISMATCH.says(format!(
            "a registered image for {target} is no SPIR-V module"
        ));
        return Some(
            finding
                .symbols(code.offered())
                .fix("rebuild the file or get an intact copy"),
        );
    }
    let present: HashSet<&Name> = code.kernels().chain(code.exports()).collect();
    let absent: Vec<&Name> = record
        .names()
        .filter(|name| is_kernel(name) && !present.contains(name))
        .collect();
    (!absent.is_empty() && !code.is_opaque()).then(|| {
        let number = count(absent.len(), "kernel");
        let message =
            format!("an image for {target} is registered for {number} that it does not hold");
        codes::KERNEL_NOT_IN_IMAGE
            .says(message)
            .symbols(absent)
            .fix("redo the device link, or wrap the right image")
    })
}

pub(super) fn program(scope: &Scope, part: &Part) -> Vec<Finding> {
    let (survey, mut findings) = (scope.survey, Vec::new());
    let at_hand = || {
        survey
            .side_libraries
            .iter()
            .chain(scope.with.iter().copied())
            .map(|library| library.path().file_name())
    };
    let is_program = |object: Object| object.find_section(".interp").is_some();
    let is_linked_library =
        survey.path().is_symlink() && !part.node.object().ok().flatten().is_some_and(is_program);
    for path in side_libraries_in(
        &survey.inventory.context,
        survey.path(),
        &part.host.libraries,
    ) {
        let beside_link = survey
            .path()
            .with_file_name(path.file_name().unwrap_or_default());
        // A library's `$ORIGIN` is the folder of the name that it is loaded by; a program's is its real one.
        if is_linked_library && path.is_file() && !beside_link.is_file() {
            let message = format!(
                "loaded through this link, it looks for {}, which is not there",
                Name::of_path(&beside_link)
            );
            findings.push(
                codes::KERNEL_LIBRARY_MISSING
                    .says(message)
                    .fix("link that library there too, or repair with --embed"),
            );
        } else if at_hand().all(|name| name != path.file_name()) {
            let name = Name::of_path(path);
            let message = format!(
                "{name} holds this file's kernels and must lie beside it, but is not there"
            );
            findings.push(
                codes::KERNEL_LIBRARY_MISSING
                    .says(message)
                    .fix("copy that library along with the file"),
            );
        }
    }
    let ready = || scope.code().filter(|code| code.ready);
    let explained = scope
        .explained
        .iter()
        .filter(|finding| finding.severity == Severity::Error);
    let accounted: HashSet<&Name> = ready()
        .flat_map(Code::offered)
        .chain(explained.flat_map(|finding| &finding.symbols))
        .collect();
    // Early runtimes search an image that is registered without names.
    let unnamed = ready().filter(|code| {
        code.image
            .record()
            .is_some_and(|record| record.entries.is_empty())
    });
    let in_unnamed: HashSet<&Name> = unnamed.flat_map(Code::kernels).collect();
    let launched = || part.host.launched(Model::Sycl);
    let (unsure, missing): (Vec<&Name>, Vec<&Name>) = launched()
        .filter(|name| !accounted.contains(name))
        .partition(|name| in_unnamed.contains(name));
    if !unsure.is_empty() {
        let message = "these kernels lie in an image that is registered without their names, which only some runtimes search";
        findings.push(codes::KERNEL_UNDECIDED.says(message).symbols(unsure));
    }
    if !missing.is_empty() && !part.faults.is_empty() {
        let message =
            "no device code was found for these kernels, but parts of the file could not be read";
        findings.push(codes::KERNEL_UNDECIDED.says(message).symbols(missing));
    } else if !missing.is_empty() {
        let cause = match launched().count() - missing.len() {
            0 => "no image registers any; it was probably linked without -fsycl".into(),
            arrived => format!(
                "only {arrived} arrived; the device link probably did not see one library or object"
            ),
        };
        let message = format!(
            "the host code launches {}, but {cause}",
            count(launched().count(), "SYCL kernel")
        );
        let fix = repair_command(survey.path(), " --from GOOD_BINARY_OR_FAT_LIBRARY");
        findings.push(
            codes::KERNEL_MISSING
                .says(message)
                .symbols(missing)
                .fix(fix),
        );
    }
    findings
}

pub(super) fn library(survey: &Survey) -> Vec<Finding> {
    let (reach, stale) = (
        Reach::new(&survey.parts),
        anchors::stale_registrations(&survey.parts),
    );
    let stranded: HashSet<&Name> = survey
        .parts
        .iter()
        .flat_map(|part| reach.lost_in_plain_link(part))
        .collect();
    let imported: HashSet<&Name> = survey
        .parts
        .iter()
        .flat_map(|part| &part.host.imports)
        .collect();
    let check = |(position, part): (usize, &Part)| {
        let (unlisted, exports) = (symbol_table::unlisted_kernels(part), &part.host.exports);
        let is_cut_off = || {
            exports.is_empty()
                || (part.registered().any(|name| stranded.contains(name))
                    && !exports.iter().any(|name| imported.contains(name)))
        };
        let finding = if !unlisted.is_empty() && !reach.lost_in_plain_link(part).is_empty() {
            let message = "its kernels are not listed in .tgtsym, so the driver passes them over when this object is \
                           in an archive";
            let severity = if survey.is_archive() {
                Severity::Error
            } else {
                Severity::Note
            };
            codes::TGTSYM_MISSING
                .says(message)
                .rated(severity)
                .symbols(unlisted)
        } else if stale.binary_search(&position).is_ok() {
            let message = "this registration object was made before a member changed, so programs would run the old kernels";
            codes::REGISTRATION_STALE
                .says(message)
                .symbols(part.registered())
        } else if survey.is_archive()
            && stale.is_empty()
            && part.has(Format::SYCL_REGISTRATION)
            && is_cut_off()
        {
            let message = "nothing refers to this registration object, so a linker skips it unless it is told to take \
                           the whole archive";
            codes::REGISTRATION_UNREACHABLE
                .says(message)
                .symbols(part.registered().filter(|name| is_kernel(name)))
        } else {
            return None;
        };
        Some(
            finding
                .at(part.location())
                .fix(repair_command(survey.path(), "")),
        )
    };
    survey
        .parts
        .iter()
        .enumerate()
        .filter(|(_, part)| !part.node.is_linked())
        .filter_map(check)
        .collect()
}
