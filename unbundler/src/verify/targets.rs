//! `--require-target`: is there code for this target, and for every kernel?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::Format;

use super::{Code, Finding, Part, Survey, is_sycl_kernel};
use crate::target_matches;
use crate::text::count;

/// In a linked file, leftovers of the objects do not run.
fn usable(part: &Part) -> impl Iterator<Item = &Code> {
    part.code.iter().filter(|code| {
        !code.image.data.is_empty() && (!part.is_linked || code.ready || code.format == Format::GfxBinary)
    })
}

/// SYCL images also register names that are no kernels, and not the same ones for each target.
fn kernels(code: &Code) -> impl Iterator<Item = &Name> {
    code.offered().into_iter().filter(|name| code.image.record().is_none() || is_sycl_kernel(name))
}

pub(super) fn check(own: &[&Survey], pattern: &str) -> Vec<Finding> {
    let companion = own[0].companion().ok().flatten();
    let parts: Vec<&Part> = own.iter().copied().chain(companion).flat_map(|survey| &survey.parts).collect();
    let matches = |code: &&Code| target_matches(pattern, &code.image);
    let matching: Vec<&Code> = parts.iter().flat_map(|part| usable(part)).filter(matches).collect();
    let pattern = Name::from(pattern);
    if matching.is_empty() {
        let present: BTreeSet<&Name> =
            parts.iter().flat_map(|part| usable(part)).map(|code| &code.image.target).collect();
        let (cause, fix) = if parts.iter().any(|part| part.host.has_intermediate_code) {
            (
                "it holds only intermediate code (_ILDATA), from which no device code was made yet".into(),
                "compile without /Qipo, or link with xilink",
            )
        } else if present.is_empty() {
            (
                "it holds no device code at all, so none was compiled or all was dropped".into(),
                "compile for that target, and look for warnings that offload was turned off",
            )
        } else {
            (format!("the targets are {}", Name::list(present)), "add the target to the compiler's options")
        };
        return vec![Finding::error("target-missing", format!("there is no code for {pattern}: {cause}")).fix(fix)];
    }
    // A HIP target cannot be expected to cover SYCL's kernels.
    let kind_of = |code: &Code| {
        (
            code.target.family().to_owned(),
            code.format == Format::CudaFatbin,
            code.target.model.is_empty() && code.format != Format::CudaFatbin,
        )
    };
    let kinds: HashSet<_> = matching.iter().map(|code| kind_of(code)).collect();
    let covered: HashSet<&Name> =
        matching.iter().flat_map(|code| code.offered().into_iter().chain(code.kernels())).collect();
    let blind = matching.iter().any(|code| code.is_opaque());
    let uncovered_in = |part: &&Part| {
        let related: Vec<&Code> = usable(part).filter(|code| kinds.contains(&kind_of(code))).collect();
        let has_target = related.iter().any(matches);
        // SYCL's runtime looks through all images; the others register each object's or container's code by itself.
        let scope = |code: &Code| matches!(code.format, Format::Bundle | Format::CudaFatbin).then_some(code.container);
        let own: HashSet<_> = related
            .iter()
            .copied()
            .filter(matches)
            .flat_map(|code| code.kernels().map(move |name| (scope(code), name)))
            .collect();
        let is_covered = |code: &Code, name| {
            if code.is_sycl() { covered.contains(name) } else { own.contains(&(scope(code), name)) }
        };
        let uncovered: BTreeSet<&Name> =
            related.iter().flat_map(|code| kernels(code).filter(|name| !is_covered(code, *name))).collect();
        let message = match uncovered.len() {
            0 if has_target || !related.iter().any(|code| code.is_opaque()) => return None,
            0 => format!("it has device code for other targets, but none for {pattern}"),
            _ if blind && has_target => {
                let message =
                    format!("the code for {pattern} is not decoded, so it is not known whether it holds every kernel");
                return Some(
                    Finding::new(super::Severity::Undecided, "undecoded", message).at(part).symbols(uncovered),
                );
            }
            number => format!(
                "{} for other targets, but not for {pattern}",
                if number == 1 { "1 kernel has code".into() } else { count(number, "kernel") + " have code" }
            ),
        };
        Some(
            Finding::error("target-incomplete", message)
                .at(part)
                .symbols(uncovered)
                .fix("compile every source file for that target"),
        )
    };
    parts.iter().filter_map(uncovered_in).collect()
}
