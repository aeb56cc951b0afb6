//! Splits a library or program that the user has named.

use fatbundle_format::Result;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::system;

use super::naming::Naming;
use super::output::Job;
use super::report::{SplitReport, WrittenCompanion};
use super::splitter::Splitter;
use super::tally::Tally;

/// Writes the host and its companions side by side.
pub(super) fn split(job: &Job) -> Result<SplitReport> {
    let inventory = Inventory::open_file(job.context, &job.root)?;
    inventory.require_known()?;
    let naming = Naming::of_plain_files(job.options.is_optional);
    let file = Splitter::new(job, &naming).split(&inventory, inventory.path())?;

    let mut tally = Tally::new(job);
    tally.add(inventory.path(), &file);
    let mut report = tally.conclude(inventory.path())?;

    let mut companions = Vec::new();
    for companion in file.companions {
        let name = system::path_from_bytes(&companion.listed.file_name);
        report.companions.push(WrittenCompanion {
            path: job.output.join(&name),
            size: companion.data.len(),
            gpus: companion.listed.gpus,
        });
        companions.push((job.output.join(name), companion.data));
    }

    let old = &inventory.root.data;
    let host = file.host.unwrap_or_else(|| old.clone());
    report.size_before = old.len();
    report.host = job.host_path();
    report.host_size = host.len();
    job.write(old, host, companions, &mut report.warnings)?;
    Ok(report)
}
