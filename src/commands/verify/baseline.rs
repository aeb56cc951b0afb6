//! `--baseline` and `--update-baseline`.

use fatbundle_bundler::output::{self, Inputs};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::finding::{Rule, codes};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::verify::{Baseline, Verdict};
use fatbundle_unbundler::{Finding, Severity};

use super::Verify;
use crate::console;
use crate::process::CONTEXT;

/// The findings that a maintainer may know to be harmless, besides those that are undecided.
const GAPS: [Rule; 4] = [
    codes::GPU_PARTIAL,
    codes::GPU_UNSUPPORTED,
    codes::KERNEL_NOT_IN_IMAGE,
    codes::PTX_MISSING,
];

/// Reads the baseline, if one is named. A file that is no baseline is never written over.
pub(super) fn read(arguments: &Verify) -> Result<Option<Baseline>> {
    let Some(path) = &arguments.baseline else {
        return Ok(None);
    };
    if path.exists() {
        return Baseline::read(&CONTEXT, path).map(Some);
    }
    if arguments.update_baseline {
        return Ok(Some(Baseline::default()));
    }
    let missing =
        Error::refused("there is no such baseline").hint("write it with --update-baseline");
    Err(missing.in_file(path))
}

/// Lets the baseline accept what it lists, after an update if that is asked for.
pub(super) fn apply(
    arguments: &Verify,
    mut baseline: Baseline,
    verdict: &mut Verdict,
) -> Result<()> {
    let gpus = GpuList::parse(&CONTEXT, &arguments.runs_on)?.gpus;
    let checked: Vec<String> = gpus.iter().map(ToString::to_string).collect();

    if let Some(path) = &arguments.baseline
        && arguments.update_baseline
    {
        if verdict.files().any(|file| file.error.is_some()) {
            let refusal = Error::refused("it is not written, as some files could not be read");
            return Err(refusal.in_file(path));
        }
        baseline.update(verdict, &checked);
        output::write(
            &CONTEXT,
            &Inputs::default(),
            path,
            baseline.to_text()?.into_bytes(),
        )?;
        console::note(format_args!("wrote {}", Name::of_path(path)));
    }
    baseline.apply(verdict, &checked);
    Ok(())
}

/// Returns the line that says how to accept the gaps which fail, if any do.
pub(super) fn advice(arguments: &Verify, verdict: &Verdict) -> Option<String> {
    let mut findings = verdict.files().flat_map(|file| &file.findings);
    findings.find(|finding| verdict.fails(finding) && may_be_known(finding))?;
    let options = match arguments.baseline {
        Some(_) => "--update-baseline",
        None => "--baseline FILE --update-baseline, and check FILE in",
    };
    Some(format!(
        "To accept gaps that you know to be harmless, add {options}."
    ))
}

fn may_be_known(finding: &Finding) -> bool {
    finding.severity == Severity::Undecided || finding.is_any(&GAPS)
}
