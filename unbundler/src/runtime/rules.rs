//! The questions that every runtime answers. The defaults suit one that has no rule of that sort.

use std::collections::BTreeSet;

use fatbundle_format::container::Container;
use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::host::Object;
use fatbundle_format::{FilePath, Name, Result};

use super::{Definers, GpuRules, Loadable};
use crate::link::{Link, Linked};
use crate::model::{Entry, Inventory, Module, Unit};
use crate::wording::quote;
use crate::{Context, Finding, Severity};

/// The rules of one programming model.
pub trait Runtime: Sync {
    /// Returns the model whose rules these are.
    fn model(&self) -> Model;

    /// Returns the kernels that the host code of `unit` will ask this runtime for.
    fn launches(&self, _object: &Object, _unit: &Unit) -> Result<BTreeSet<Name>> {
        Ok(BTreeSet::new())
    }

    /// Returns whether its device code is a program of its own, which is linked apart.
    fn is_linked_apart(&self) -> bool {
        false
    }

    /// Returns whether the images in `container` are part of any program that their host goes into.
    fn is_finished(&self, container: &Container) -> bool {
        container.loaded
    }

    /// Returns whether an image in a linked file can come to run. Leftovers of the objects cannot.
    fn runs_from_linked_file(&self, _module: Module, entry: Entry) -> bool {
        self.is_finished(entry.container)
    }

    /// Returns whether a kernel of `module` may be served by any image of the file.
    fn pools_kernels(&self, _module: Module) -> bool {
        false
    }

    /// Returns whether a registered module may be left without images, as its host still shows it.
    fn may_be_emptied(&self) -> bool {
        false
    }

    /// Returns whether the host code of `unit` must go into the same link as its device code.
    fn awaits_link(&self, _unit: &Unit) -> bool {
        false
    }

    /// Fills in how the modules of one file depend on each other.
    fn connect(&self, _modules: &mut [Loadable]) {}

    /// Returns the compiler option that adds code for `gpu` to `module`, as a sentence.
    fn how_to_add(&self, _module: Module, gpu: &Gpu) -> String {
        format!("compile it for {gpu} too")
    }

    /// Returns the runtime or toolkit that `unit` is made for, if that is too old for zstd.
    fn too_old_for_zstd(&self, _unit: &Unit) -> Option<String> {
        None
    }

    /// Checks one of its own images.
    fn check_image(&self, _entry: Entry) -> Option<Finding> {
        None
    }

    /// Checks a file, whatever it holds.
    fn check_file(&self, _scope: &Scope) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// Checks a linked file against a member. `went_in` says whether that was linked, if it shows.
    fn check_arrival(
        &self,
        _linked: &Unit,
        _member: &Unit,
        _went_in: Option<bool>,
    ) -> Option<Finding> {
        None
    }

    /// Returns whether another object holds the device link of `unit`, where kernels cannot tell.
    fn is_device_linked(&self, _unit: &Unit, _definers: &Definers) -> bool {
        false
    }

    /// Returns whether `repair` can do its device link.
    fn can_be_finished(&self) -> bool {
        false
    }

    /// Returns the command that does the device link of `entry`, for advice.
    fn driver(&self, _entry: Entry) -> &'static str {
        "clang --offload-link"
    }

    /// Returns whether `link` does the device link of `entry`.
    fn does_device_link(&self, link: &Link, _entry: Entry) -> bool {
        link.is_compiler() && link.has(&["-offload-link", "-fgpu-rdc"], &[])
    }

    /// Returns whether another option would make `link` do that device link.
    fn lacks_only_an_option(&self, link: &Link) -> bool {
        link.is_compiler()
    }

    /// Returns why a link that does the device link would lose `entry` all the same.
    fn check_device_link(&self, _item: &Linked, _entry: Entry) -> Option<Finding> {
        None
    }

    /// Checks one object that a link command takes in, among `all` of them.
    fn check_link_input(&self, _item: &Linked, _all: &[Linked]) -> Vec<Finding> {
        Vec::new()
    }

    /// Checks the objects of a link command together.
    fn check_link(&self, _context: &Context, _all: &[Linked]) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }
}

/// A file under check, with what may supply it.
pub struct Scope<'a> {
    /// The file.
    pub inventory: &'a Inventory,
    /// The libraries that may supply what it lacks.
    pub with: &'a [&'a Inventory],
    /// Whether to list the device symbols that nothing known defines.
    pub strict: bool,
    /// Whether it must suit a plain linker.
    pub finished: bool,
    /// The rules of the GPUs that it must run on.
    pub gpus: &'a [Box<dyn GpuRules>],
    /// The findings that already name the input at fault.
    pub explained: &'a [Finding],
}

impl<'a> Scope<'a> {
    /// Returns the images of the file, of its suppliers, and of what is loaded along with them.
    pub fn entries(&self) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for &inventory in [self.inventory].iter().chain(self.with) {
            for loaded in inventory.with_loaded_side_files() {
                entries.extend(loaded.own_entries());
            }
        }
        entries
    }

    /// Returns those of [`Self::entries`] that are finished.
    pub fn finished_entries(&self) -> Vec<Entry<'a>> {
        let mut entries = self.entries();
        entries.retain(|entry| entry.is_finished());
        entries
    }

    /// Returns the kernels whose loss an error has explained already.
    pub fn explained_kernels(&self) -> impl Iterator<Item = &'a Name> {
        let findings = self.explained.iter();
        let errors = findings.filter(|finding| finding.severity == Severity::Error);
        errors.flat_map(|finding| &finding.symbols)
    }
}

/// Returns the command that mends `file`, with the further arguments in `rest`.
///
/// A file in a package is mended before it goes in, so it is named as it is there.
pub fn repair_command(file: &FilePath, rest: &str) -> String {
    let file = quote(&Name::of_path(file.name()));
    format!("fatbundle repair {file}{rest} -o {file}")
}
