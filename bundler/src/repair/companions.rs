//! Hands what `split` has written to the join, which is all the repair that it needs.

use fatbundle_format::Result;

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
        ..FileReport::default()
    };
    Ok(Some(RepairReport {
        steps: joined.steps,
        warnings: joined.warnings,
        files: vec![file],
        failures: Vec::new(),
    }))
}
