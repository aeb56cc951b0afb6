//! Finds a host's side files. Each kind is a row in `KINDS`.

use crate::model::{Inventory, SideFile, SideRole};
use crate::stores::kpack;
use crate::{companions, runtime};

/// How one kind of side file is found, and joined with its host.
struct SideKind {
    role: SideRole,
    /// Returns the files that a host expects.
    find: fn(&Inventory) -> Vec<SideFile>,
    /// Gives them to the host, which then shows their images.
    join: Join,
    /// Takes the place of `join` in a folder or package, where the walk yields the side files too.
    /// Without it, they are not looked for there.
    join_in_tree: Option<Join>,
}

type Join = fn(&mut Inventory, Vec<SideFile>);

const KINDS: [SideKind; 4] = [
    SideKind {
        role: SideRole::KernelLibrary,
        find: runtime::sycl::side_files,
        join: add,
        join_in_tree: None,
    },
    SideKind {
        role: SideRole::MicCompanion,
        find: runtime::mic::side_files,
        join: add,
        join_in_tree: None,
    },
    // A split host is one library wherever it lies.
    SideKind {
        role: SideRole::GpuCompanion,
        find: companions::side_files,
        join: companions::join,
        join_in_tree: Some(companions::join),
    },
    // The walk lists the images of kpack archives, but only their host shows what is lacking.
    SideKind {
        role: SideRole::Kpack,
        find: kpack::side_files,
        join: add,
        join_in_tree: Some(add_without_images),
    },
];

impl SideKind {
    fn attach(&self, host: &mut Inventory, join: Join) {
        if !host.is_no_binary() && host.side_file(self.role).is_none() {
            let side_files = (self.find)(host);
            join(host, side_files);
        }
    }
}

fn add(host: &mut Inventory, side_files: Vec<SideFile>) {
    host.side_files.extend(side_files);
}

fn add_without_images(host: &mut Inventory, side_files: Vec<SideFile>) {
    for mut side_file in side_files {
        side_file.owners.clear();
        host.side_files.push(side_file);
    }
}

impl Inventory {
    /// Looks for the side files of each kind that it does not have yet, and reads them.
    pub fn with_side_files(mut self) -> Self {
        for kind in &KINDS {
            kind.attach(&mut self, kind.join);
        }
        self
    }

    /// Returns it as a file of a folder or package, where each image is shown by one file only.
    pub(crate) fn into_part_of_tree(mut self) -> Self {
        if companions::is_read_with_host(&self) {
            self.membership = None;
            return self.without_images();
        }
        for kind in &KINDS {
            if let Some(join) = kind.join_in_tree {
                kind.attach(&mut self, join);
            }
        }
        self
    }
}
