//! The SYCL runtime of DPC++.

pub mod anchors;
mod checks;
mod driver;
pub mod finish;
pub mod gpus;
mod literals;
mod side_libraries;
pub mod symbol_table;

use std::collections::BTreeSet;

use fatbundle_format::host::Object;
use fatbundle_format::target::Model;
use fatbundle_format::{Name, Result};

pub use self::literals::{constant_data, is_kernel, runtime_version};
pub use self::side_libraries::{SIDE_LIBRARY_ENDINGS, side_libraries, side_libraries_in};
use super::{Recipe, Runtime, Scope};
use crate::link::{Link, Linked};
use crate::survey::{Code, Host, Part};
use crate::tree::Node;
use crate::{Finding, Inventory};

pub struct Sycl;

impl Runtime for Sycl {
    fn model(&self) -> Model {
        Model::Sycl
    }

    fn launches(&self, object: &Object, node: &Node, host: &Host) -> Result<BTreeSet<Name>> {
        literals::launches(object, node, host)
    }

    fn attach_side_files(&self, inventory: &mut Inventory) {
        side_libraries::attach(inventory);
    }

    fn check_image(&self, code: &Code) -> Option<Finding> {
        checks::image(code)
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        Ok(scope.survey.linked().map_or_else(
            || checks::library(scope.survey),
            |part| checks::program(scope, part),
        ))
    }

    fn driver(&self, code: &Code) -> &'static str {
        if driver::is_new(code) {
            "icpx -fsycl --offload-new-driver"
        } else {
            "icpx -fsycl"
        }
    }

    fn does_device_link(&self, link: &Link, code: &Code) -> bool {
        driver::is_on(link) && (driver::is_new(code) || !link.is_upstream_clang())
    }

    fn check_device_link(&self, item: &Linked, code: &Code) -> Option<Finding> {
        driver::check_device_link(item, code)
    }

    fn check_link_input(&self, item: &Linked, all: &[Linked]) -> Vec<Finding> {
        let lack = item
            .lacks_runtime(all, "__sycl_register_lib", "sycl")
            .filter(|_| !driver::is_on(item.link));
        Vec::from_iter(
            lack.map(|finding| finding.fix("add -lsycl, or on Windows the runtime's .lib")),
        )
    }

    fn recipe(&self, members: &[&Part], given: &[String]) -> Option<Result<Recipe>> {
        Some(finish::recipe(members, given))
    }
}
