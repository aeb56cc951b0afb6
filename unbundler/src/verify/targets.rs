//! `--require-target`: is there code for this target, and for every kernel?

use std::collections::{BTreeSet, HashSet};

use fatbundle_format::Name;
use fatbundle_format::container::Format;
use fatbundle_format::target::Model;

use crate::Finding;
use crate::finding::codes;
use crate::io::text::count;
use crate::runtime::sycl;
use crate::survey::{Code, Part, Survey};
use crate::tree::target_matches;

/// In a linked file, leftovers of the objects do not run.
fn usable(part: &Part) -> impl Iterator<Item = &Code> {
    let runs =
        |code: &Code| !part.node.is_linked() || code.ready || code.format == Format::GFX_BINARY;
    part.code
        .iter()
        .filter(move |code| !code.image.data.is_empty() && runs(code))
}

/// SYCL images also register names that are no kernels, and not the same ones for each target.
fn kernels(code: &Code) -> impl Iterator<Item = &Name> {
    code.offered()
        .into_iter()
        .filter(|name| code.image.record().is_none() || sycl::is_kernel(name))
}

/// The code of all parts that matches the pattern.
struct Coverage<'a> {
    pattern: &'a str,
    /// A HIP target cannot be expected to cover SYCL's kernels.
    models: HashSet<Model>,
    kernels: HashSet<&'a Name>,
    is_blind: bool,
}

pub(super) fn check(survey: &Survey, pattern: &str) -> Vec<Finding> {
    let files = survey
        .with_side_libraries()
        .chain(survey.companion().unwrap_or_default());
    let parts: Vec<&Part> = files.flat_map(|survey| &survey.parts).collect();
    let all = parts.iter().flat_map(|part| usable(part));
    let matching: Vec<&Code> = all
        .filter(|code| target_matches(pattern, &code.image))
        .collect();
    if matching.is_empty() {
        return vec![absent(&parts, &pattern.into())];
    }
    let coverage = Coverage {
        pattern,
        models: matching.iter().map(|code| code.target().model).collect(),
        kernels: matching
            .iter()
            .flat_map(|code| code.offered().into_iter().chain(code.kernels()))
            .collect(),
        is_blind: matching.iter().any(|code| code.is_opaque()),
    };
    parts
        .iter()
        .filter_map(|part| Some(coverage.gap_in(part)?.at(part.location())))
        .collect()
}

pub(super) fn absent(parts: &[&Part], pattern: &Name) -> Finding {
    let present: BTreeSet<&Name> = parts
        .iter()
        .flat_map(|part| usable(part))
        .map(|code| code.image.target())
        .collect();
    let (cause, fix) = if parts.iter().any(|part| part.host.has_intermediate_code) {
        let cause =
            "it holds only intermediate code (_ILDATA), from which no device code was made yet";
        (cause.into(), "compile without /Qipo, or link with xilink")
    } else if present.is_empty() {
        let cause = "it holds no device code at all, so none was compiled or all was dropped";
        (
            cause.into(),
            "compile for that target, and look for warnings that offload was turned off",
        )
    } else {
        (
            format!("the targets are {}", Name::list(present)),
            "add the target to the compiler's options",
        )
    };
    codes::TARGET_MISSING
        .says(format!("there is no code for {pattern}: {cause}"))
        .fix(fix)
}

impl Coverage<'_> {
    fn gap_in(&self, part: &Part) -> Option<Finding> {
        let related: Vec<&Code> = usable(part)
            .filter(|code| self.models.contains(&code.target().model))
            .collect();
        let matching: Vec<&Code> = related
            .iter()
            .copied()
            .filter(|code| target_matches(self.pattern, &code.image))
            .collect();
        let own: HashSet<_> = matching
            .iter()
            .flat_map(|code| code.kernels().map(|name| (code.module, name)))
            .collect();
        // SYCL's runtime looks through all images; the others through one module's.
        let is_covered = |code: &Code, name| {
            if code.is(Model::Sycl) {
                self.kernels.contains(name)
            } else {
                own.contains(&(code.module, name))
            }
        };
        let uncovered: BTreeSet<&Name> = related
            .iter()
            .flat_map(|code| kernels(code).filter(|name| !is_covered(code, *name)))
            .collect();
        let pattern = Name::from(self.pattern);
        let message = match uncovered.len() {
            0 if !matching.is_empty() || !related.iter().any(|code| code.is_opaque()) => {
                return None;
            }
            0 => format!("it has device code for other targets, but none for {pattern}"),
            _ if self.is_blind && !matching.is_empty() => {
                let message = format!(
                    "the code for {pattern} is not decoded, so it is not known whether it holds every kernel"
                );
                return Some(codes::UNDECODED.says(message).symbols(uncovered));
            }
            1 => format!("1 kernel has code for other targets, but not for {pattern}"),
            number => format!(
                "{} have code for other targets, but not for {pattern}",
                count(number, "kernel")
            ),
        };
        Some(
            codes::TARGET_INCOMPLETE
                .says(message)
                .symbols(uncovered)
                .fix("compile every source file for that target"),
        )
    }
}
