//! Hands what `split` has written to the join, which is all the repair that it needs.

use std::path::Path;

use fatbundle_format::Result;
use fatbundle_unbundler::{Checks, Severity};

use super::check;
use super::files::Named;
use super::options::{FileReport, Repair, RepairReport};
use crate::split::join::Join;

/// Joins `named` with its companions. Returns `None`, and writes nothing, where it was not split.
pub(super) fn join(options: &Repair, named: &Named) -> Result<Option<RepairReport>> {
    if options.from.is_empty() || !options.add_targets.is_empty() {
        return Ok(None);
    }
    let join = Join {
        context: &options.context,
        path: named.path,
        root: named.file.clone(),
        from: &options.from,
        output: (!options.dry_run).then_some(&named.output),
        permissions: options.permissions,
        has_exclusions: !options.excluded.is_empty(),
    };
    let Some(joined) = crate::split::join::run(&join)? else {
        return Ok(None);
    };

    if let Some(announce) = options.announce {
        for step in &joined.steps {
            announce(step);
        }
    }
    let file = FileReport {
        input: named.file.path.clone(),
        output: named.output.clone(),
        is_changed: true,
        remaining: remaining_faults(options, &named.output)?,
        ..FileReport::default()
    };
    Ok(Some(RepairReport {
        steps: joined.steps,
        warnings: joined.warnings,
        files: vec![file],
        failures: Vec::new(),
    }))
}

/// Verifies the result, which still has any fault that it had before it was split.
fn remaining_faults(options: &Repair, output: &Path) -> Result<Vec<String>> {
    let can_be_read_back = output != Path::new("-") && (output.is_file() || output.is_dir());
    if options.dry_run || !can_be_read_back {
        return Ok(Vec::new());
    }
    let checks = Checks {
        context: options.context.clone(),
        with: options.with.clone(),
        ..Checks::default()
    };

    let mut findings = checks.verify(output)?;
    findings.retain(|it| matches!(it.severity, Severity::Error | Severity::Undecided));
    Ok(findings.iter().map(check::describe_remaining).collect())
}
