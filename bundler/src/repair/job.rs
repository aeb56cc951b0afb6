//! What the routes of one repair share.

use crate::edit::Permissions;
use fatbundle_unbundler::finding::codes;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;

use fatbundle_format::Region;
use fatbundle_format::gpu::Nvidia;
use fatbundle_unbundler::Context;
use fatbundle_unbundler::model::{Inventory, Unit};

use super::donors::Donors;
use crate::Report;
use crate::program::Program;

/// How to repair a library, object or linked file.
#[derive(Clone, Debug, Default)]
pub struct Repair {
    /// Where the device code may come from: good binaries, manifests, original objects, folders of those.
    pub from: Vec<PathBuf>,
    /// The compiler for a device link, with its own flags, quoted as in a shell. By default it is looked for as a build would.
    pub compiler: Option<String>,
    /// Libraries and objects that define the device functions and variables which the file uses.
    pub with: Vec<PathBuf>,
    /// Whether a linked file's SYCL kernels go into the file itself, and not into a library beside it.
    pub embed: bool,
    /// The NVIDIA GPUs, named as on the command line, for which each module's own PTX is compiled and added.
    pub add_targets: Vec<String>,
    /// Whether to remove a signature that a change to the file's own device code voids.
    pub force: bool,
    /// The CUDA driver that will be there, such as `13.0`, if the result may need a newer one.
    pub cuda_driver: Option<String>,
    /// Is told of each step before it is taken.
    pub announce: Option<fn(&str)>,
    /// Whether to stop once the steps are known. No compiler is run, and nothing is written.
    pub dry_run: bool,
    /// What the repair runs in.
    pub context: Context,
}

pub(super) struct Job<'a> {
    pub options: &'a Repair,
    pub context: &'a Context,
    pub donors: Donors,
    pub with: Vec<Inventory>,
    pub added_gpus: Vec<Nvidia>,
    /// The compilers that have been looked for, by their names.
    pub found: RefCell<HashMap<Vec<String>, Program>>,
    /// Whether the user asked for lost code to be put back as it was, and for no device link.
    pub only_restores: Cell<bool>,
    pub report: RefCell<Report>,
    pub permissions: Permissions,
}

impl Job<'_> {
    pub fn step(&self, step: String) {
        if let Some(announce) = self.options.announce {
            announce(&step);
        }
        self.report.borrow_mut().steps.push(step);
    }

    pub fn has_donors_alone(&self) -> bool {
        !self.options.from.is_empty() && self.options.compiler.is_none()
    }

    pub fn warn(&self, warning: String) {
        let finding = codes::CHECK_THE_INPUT.says(warning);
        self.report.borrow_mut().warnings.push(finding);
    }

    pub fn warn_of_borrowed(&self, unit: &Unit) {
        self.warn(format!(
            "{} is now unit of this library, as its variables must exist once; link this library before that one, \
             and finish no other with it",
            &unit.location
        ));
    }
}

/// The repaired file, and the files that go beside it.
pub(super) struct Outcome {
    pub file: Region,
    pub companion: Option<Region>,
    pub side_libraries: Vec<(PathBuf, Region)>,
}
