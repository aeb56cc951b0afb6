//! What the routes of one repair share.

use std::cell::RefCell;
use std::path::PathBuf;

use fatbundle_format::Region;
use fatbundle_unbundler::Context;

use super::donors::Donors;
use crate::Report;

/// How to repair a library, object or linked file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Repair {
    /// Where the device code may come from: good binaries, manifests, original objects, folders of those.
    pub from: Vec<PathBuf>,
    /// The compiler for a device link, with its own flags, quoted as in a shell. By default it is looked for on `PATH`.
    pub compiler: Option<String>,
    /// Whether to stop once the steps are known. No compiler is run, and nothing is written.
    pub dry_run: bool,
    /// What the repair runs in.
    pub context: Context,
}

pub(super) struct Job<'a> {
    pub options: &'a Repair,
    pub context: &'a Context,
    pub donors: Donors,
    pub report: RefCell<Report>,
    pub announce: &'a dyn Fn(&str),
}

impl Job<'_> {
    pub fn step(&self, step: String) {
        (self.announce)(&step);
        self.report.borrow_mut().steps.push(step);
    }

    pub fn warn(&self, warning: String) {
        self.report.borrow_mut().warnings.push(warning);
    }
}

/// The repaired file, and the files that go beside it.
pub(super) struct Outcome {
    pub file: Region,
    pub companion: Option<Region>,
    pub side_libraries: Vec<(PathBuf, Region)>,
}
