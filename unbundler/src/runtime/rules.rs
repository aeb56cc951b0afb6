//! The questions that every runtime answers. The defaults suit one that has no rule of that sort.

use std::collections::BTreeSet;
use std::path::Path;

use fatbundle_format::container::Container;
use fatbundle_format::host::Object;
use fatbundle_format::target::{Gpu, Model};
use fatbundle_format::{Name, Result};

use super::Recipe;
use crate::io::paths;
use crate::io::text::quote;
use crate::link::{Link, Linked};
use crate::survey::{Code, Definers, Host, Part, Survey};
use crate::tree::Node;
use crate::{Finding, Inventory};

pub trait Runtime: Sync {
    fn model(&self) -> Model;

    /// The kernels that a host's code will ask this runtime for.
    fn launches(&self, _: &Object, _: &Node, _: &Host) -> Result<BTreeSet<Name>> {
        Ok(BTreeSet::new())
    }

    /// Whether the images in it are finished, and part of any program that their host goes into.
    fn is_ready(&self, container: &Container) -> bool {
        container.loaded
    }

    fn attach_side_files(&self, _: &mut Inventory) {}

    /// For each of its own images.
    fn check_image(&self, _: &Code) -> Option<Finding> {
        None
    }

    /// For every file, whatever it holds.
    fn check_file(&self, _: &Scope) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// Whether another object holds the result of the device link of `part`, where kernel names cannot tell.
    fn is_device_linked(&self, _part: &Part, _definers: &Definers) -> bool {
        false
    }

    /// For the objects of a link command together.
    fn check_link(&self, _: &[Linked]) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// For a linked file, and a member that is known, thought or not known to have gone into it.
    fn check_arrival(
        &self,
        _linked: &Part,
        _member: &Part,
        _went_in: Option<bool>,
    ) -> Option<Finding> {
        None
    }

    /// The command that does the device link for `code`, for advice.
    fn driver(&self, _: &Code) -> &'static str {
        "clang --offload-link"
    }

    fn does_device_link(&self, link: &Link, _: &Code) -> bool {
        link.is_compiler() && link.has(&["-offload-link", "-fgpu-rdc"], &[])
    }

    /// Why a link that does the device link would lose `code` all the same.
    fn check_device_link(&self, _: &Linked, _: &Code) -> Option<Finding> {
        None
    }

    /// For every object that a link command takes in, among `all` of them.
    fn check_link_input(&self, _: &Linked, _all: &[Linked]) -> Vec<Finding> {
        Vec::new()
    }

    /// How `repair` has the device link of these members done, with the flags that the user has `given`.
    fn recipe(&self, _members: &[&Part], _given: &[String]) -> Option<Result<Recipe>> {
        None
    }
}

/// A file under check, with what may supply it.
pub struct Scope<'a> {
    pub survey: &'a Survey,
    pub with: &'a [&'a Survey],
    pub strict: bool,
    /// Whether it must suit a plain linker.
    pub finished: bool,
    /// The GPUs that it must run on.
    pub gpus: &'a [Gpu],
    /// The findings that already name the input at fault.
    pub explained: &'a [Finding],
}

impl Scope<'_> {
    pub fn code(&self) -> impl Iterator<Item = &Code> {
        [self.survey]
            .into_iter()
            .chain(self.with.iter().copied())
            .flat_map(Survey::with_side_libraries)
            .flat_map(Survey::code)
    }
}

/// The command that mends `file`, with the further arguments in `rest`.
pub fn repair_command(file: &Path, rest: &str) -> String {
    // A file in a package is mended before it goes in.
    let is_packed = !file.exists() && paths::splits(file).any(|(package, _)| package.is_file());
    let name = paths::splits(file)
        .last()
        .filter(|_| is_packed)
        .map_or(file.into(), |(_, name)| name);
    format!(
        "fatbundle repair {file}{rest} -o {file}",
        file = quote(name)
    )
}
