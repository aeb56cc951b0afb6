//! Splits the libraries of a folder. Each gets its companions beside it.

use std::sync::{Mutex, PoisonError};

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::files::{Exclusions, Found};
use fatbundle_unbundler::io::system;

use super::naming::Naming;
use super::output::Job;
use super::report::{SplitReport, WrittenCompanion};
use super::splitter::{SplitFile, Splitter, original_of};
use super::tally::{Claims, Tally};
use crate::edit::{Addition, FileEdit, Rewrite, Rewritten};

/// Writes the folder again as the output, which may be the folder itself.
pub(super) fn split(job: &Job) -> Result<SplitReport> {
    let naming = Naming::of_plain_files(job.options.is_optional);
    let splitter = Splitter::new(job, &naming);
    let exclusions = Exclusions::new(&job.options.excluded)?;
    let output = Some(job.output);
    let mut rewrite = Rewrite::new(job.context, job.path, &job.root, output, &exclusions);
    rewrite.permissions = job.options.permissions;

    // The notes of a rewrite leave out the further names of a file, which need companions too.
    let files = Mutex::new(Vec::new());
    let rewritten = rewrite.run_and_add(
        |found, inventory| {
            let file = if inventory.in_store().is_some() {
                // It is a plain file for some GPUs already.
                SplitFile::default()
            } else if found.file.package().is_some() {
                SplitFile::unchanged(inventory, "it lies in a package, which is split by itself")
            } else {
                splitter.split(inventory, original_of(found))?
            };
            let edit = file.host.clone().map(FileEdit::Write);
            if edit.is_some() || file.staying.bytes() > 0 {
                let mut files = files.lock().unwrap_or_else(PoisonError::into_inner);
                files.push((found.clone(), file));
            }
            Ok((edit, ()))
        },
        |_| {
            let mut files = files.lock().unwrap_or_else(PoisonError::into_inner);
            files.sort_by(|(a, _), (b, _)| a.path().steps().cmp(&b.path().steps()));
            conclude(job, &files)
        },
    )?;

    Ok(match rewritten {
        Rewritten::Failed(failures) => SplitReport {
            failures,
            ..SplitReport::default()
        },
        Rewritten::Done {
            sizes,
            warnings,
            conclusion: mut report,
        } => {
            report.size_before = sizes.before;
            report.host = job.output.into();
            report.host_size = sizes.after;
            report.warnings.extend(warnings);
            report
        }
    })
}

fn conclude(job: &Job, files: &[(Found, SplitFile)]) -> Result<(SplitReport, Vec<Addition>)> {
    let mut tally = Tally::new(job);
    let mut claims = Claims::default();
    let mut additions = Vec::new();
    for (found, file) in files {
        tally.add(found.path(), file);
        let owner = found.path().name();
        for companion in &file.companions {
            let path = owner.with_file_name(system::path_from_bytes(&companion.listed.file_name));
            let is_new = claims.claim(&path, original_of(found));
            if !is_new.map_err(|error| error.in_file(owner))? {
                continue;
            }
            if path.symlink_metadata().is_ok() {
                let refusal = Error::refused("a companion would replace this file");
                return Err(refusal.hint("move it away").in_file(&path));
            }

            let below = path.strip_prefix(job.root.path.name()).unwrap_or(&path);
            tally.report.companions.push(WrittenCompanion {
                path: job.output.join(below),
                size: companion.data.len(),
                gpus: companion.listed.gpus.clone(),
            });
            additions.push(Addition {
                path,
                data: companion.data.clone(),
                owner: owner.into(),
            });
        }
    }
    Ok((tally.conclude(&job.root.path)?, additions))
}
