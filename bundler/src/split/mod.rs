//! Moves the device code of a library, a folder or a wheel into a companion for each group of GPUs.
//!
//! `splitter` splits one file: `movable` says which modules can leave it, `assign` which companions
//! get each image, `pieces` lays those out, and `check` reads the result. `single`, `folder` and
//! `wheel` write the three kinds of output, and `tally` sums up over their files. `join` undoes it.

mod assign;
mod check;
mod folder;
mod groups;
pub(crate) mod join;
mod movable;
mod naming;
mod options;
mod output;
mod pieces;
mod report;
mod single;
mod splitter;
mod tally;
mod wheel;

use std::path::Path;

use fatbundle_format::Result;
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::FileRef;

use self::groups::Group;
pub use self::movable::Staying;
pub use self::options::Split;
use self::output::Job;
pub use self::report::{SplitReport, WrittenCompanion};

impl Split {
    /// Splits the library, folder or wheel at `path` into the folder `output`.
    ///
    /// All of the result is written, or nothing.
    pub fn run(&self, context: &Context, path: &Path, output: &Path) -> Result<SplitReport> {
        let job = Job {
            context,
            options: self,
            groups: Group::all(&self.groups)?,
            path,
            root: FileRef::named(context, path)?,
            output,
        };
        if job.root.is_folder() {
            return folder::split(&job);
        }
        match job.root.open_package(context)? {
            Some(package) => wheel::split(&job, &package),
            None => single::split(&job),
        }
    }
}
