//! How a library is opened and written.

use std::path::Path;

use fatbundle_format::archive::Flavor;

/// The options and modifiers of an archiver that say how a library is written.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// Whether the MIC companion is kept in step.
    pub offload: bool,
    /// Whether a new library only refers to its members' files.
    pub thin: bool,
    /// The format to write. Without one a library keeps its own, and a new one gets GNU's.
    pub flavor: Option<Flavor>,
    /// Whether the symbol index is left out.
    pub without_index: bool,
    /// Whether members get their files' dates, owners and modes.
    pub real_stamps: bool,
    /// Whether members are named by their paths.
    pub full_paths: bool,
    /// Whether names are cut to what fits in a header.
    pub short_names: bool,
    /// A function that is called with the folder whose lock another process has held for long.
    pub on_long_wait: Option<fn(&Path)>,
}

/// What a library is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The library must exist, and is only read.
    Read,
    /// The library must exist, and may be saved.
    Change,
    /// The library may be saved, and starts empty if it does not exist.
    Create,
    /// The library may be saved, and starts empty whatever it holds.
    Overwrite,
    /// The library starts empty, and is never saved.
    Scratch,
}

impl Access {
    /// Returns whether a library that is opened so may be saved.
    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Change | Self::Create | Self::Overwrite)
    }
}
