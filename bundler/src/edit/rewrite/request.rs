//! What an edit of a folder or package is asked for, and what it has to tell.

use std::path::Path;
use std::sync::Arc;

use fatbundle_format::{Error, FilePath};
use fatbundle_unbundler::files::{Exclusions, FileRef};
use fatbundle_unbundler::{Context, Finding};

use crate::edit::Permissions;
use crate::edit::container_image::{ContainerImageName, Provenance, SavedContainerImage};
use crate::edit::wheel::LocalVersion;

/// One edit of a folder or package.
#[derive(Clone, Copy)]
pub struct Rewrite<'a> {
    /// What the work runs in.
    pub context: &'a Context,
    /// The folder or package, as the user named it.
    pub path: &'a Path,
    /// The same, as it was found.
    pub root: &'a FileRef,
    /// Where the result goes. Without an output, only its size is worked out.
    pub output: Option<&'a Path>,
    /// The files that stay as they are.
    pub exclusions: &'a Exclusions,
    /// What the edit may cost.
    pub permissions: Permissions,
    /// Is told where the edit waits for another one on the same folder.
    pub on_long_wait: Option<fn(&Path)>,
    /// The archive of a container image that `root` is, if [`open_input`] has found one.
    ///
    /// It is then written while it is read. Without this, the result waits in a temporary file.
    ///
    /// [`open_input`]: crate::edit::open_input
    pub container_image: Option<&'a SavedContainerImage>,
    /// What a changed container image says about the edit.
    ///
    /// Only an edit that is right for each layer by itself gives this. Without it, none is written.
    pub provenance: Option<Provenance<'a>>,
    /// The label that the version of a wheel gets. Any other input is then refused.
    pub local_version: Option<&'a LocalVersion>,
}

impl<'a> Rewrite<'a> {
    /// Returns an edit that may cost nothing.
    pub fn new(
        context: &'a Context,
        path: &'a Path,
        root: &'a FileRef,
        output: Option<&'a Path>,
        exclusions: &'a Exclusions,
    ) -> Self {
        Self {
            context,
            path,
            root,
            output,
            exclusions,
            permissions: Permissions::default(),
            on_long_wait: None,
            container_image: None,
            provenance: None,
            local_version: None,
        }
    }
}

/// The caller's note on a file, and where that file can be seen.
pub struct Note<N> {
    /// What the caller has noted.
    pub content: N,
    /// The file.
    pub path: FilePath,
    /// For a file in a layer, the container images in which no later layer hides it.
    pub shown_in: Option<Vec<Arc<ContainerImageName>>>,
}

/// The size of something, before and after an edit.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    /// Its bytes before.
    pub before: u64,
    /// Its bytes afterwards.
    pub after: u64,
    /// The bytes of replaced files that stay on the disk, as they have hard links elsewhere.
    pub kept_by_links: u64,
}

/// How an edit of a folder or package has ended.
pub enum Rewritten<R> {
    /// All was written.
    Done {
        /// The sizes of the whole folder or package.
        sizes: Sizes,
        /// What the edit has to say.
        warnings: Vec<Finding>,
        /// What the caller made of its notes.
        conclusion: R,
    },
    /// These files could not be edited, so nothing was written.
    Failed(Vec<Error>),
}
