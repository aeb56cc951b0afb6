//! Moves the device code of a library, a folder or a wheel into a companion for each group of GPUs.

mod assign;
mod check;
mod groups;
pub(crate) mod join;
mod library;
mod movable;
mod naming;
mod pieces;
mod report;

use std::path::Path;

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::{Context, Inventory};

use self::groups::Group;
use self::library::Splitter;
pub use self::movable::Staying;
use self::naming::Naming;
pub use self::report::{SplitReport, WrittenCompanion};
use crate::edit::{FileOutput, Permissions};
use crate::output::Inputs;

/// What to split for.
#[derive(Default)]
pub struct Split {
    /// The GPUs of each companion.
    pub groups: Vec<GpuList>,
    /// Whether the host is meant to be installed with only some companions.
    pub is_optional: bool,
    /// What the edit may cost.
    pub permissions: Permissions,
}

impl Split {
    /// Splits the library at `path` into the folder `output`, and writes all of the result or nothing.
    pub fn run(&self, context: &Context, path: &Path, output: &Path) -> Result<SplitReport> {
        let groups = Group::all(&self.groups)?;
        let naming = Naming {
            distribution: None,
            is_optional: self.is_optional,
        };
        let splitter = Splitter {
            groups: &groups,
            naming: &naming,
            permissions: self.permissions,
        };
        let inventory = Inventory::open_alone(context, path)?;
        let split = splitter.split(&inventory)?;
        let host = split
            .host
            .ok_or_else(|| Error::refused("nothing can move"))?;
        let mut report = SplitReport::default();
        std::fs::create_dir_all(output).map_err(|error| Error::io("create the folder", &error))?;
        let mut files = FileOutput::new(context, &Inputs::changing(inventory.path()));
        for companion in split.companions {
            let path = output.join(system::path_from_bytes(&companion.listed.file_name));
            files.outputs.stage(&path, companion.data.clone())?;
            report.companions.push(WrittenCompanion {
                path,
                size: companion.data.len(),
                gpus: companion.listed.gpus,
            });
        }
        report.host = output.join(inventory.path().file_name());
        report.host_size = host.len();
        report.size_before = inventory.root.data.len();
        report
            .staying
            .push((inventory.path().clone(), split.staying));
        files.stage(
            inventory.path(),
            &inventory.root.data,
            &report.host,
            host.into(),
        )?;
        files.commit(self.permissions, &mut report.warnings)?;
        Ok(report)
    }
}
