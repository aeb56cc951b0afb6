//! The OpenMP offload runtimes of LLVM and GCC.

pub mod finish;
mod gcc;

use fatbundle_format::Result;
use fatbundle_format::target::Model;

use super::{Recipe, Runtime, Scope};
use crate::Finding;
use crate::finding::codes;
use crate::link::{Link, Linked};
use crate::survey::{Code, Part};

pub struct OpenMp;

fn names_targets(link: &Link) -> bool {
    link.is_compiler()
        && link.has(
            &["-fopenmp-targets=*", "-offload-arch=*", "-Qopenmp-targets*"],
            &[],
        )
}

impl Runtime for OpenMp {
    fn model(&self) -> Model {
        Model::OpenMp
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let is_explained = scope
            .explained
            .iter()
            .any(|finding| finding.is_any(&[codes::GCC_OFFLOAD_MISSING]));
        Ok(Vec::from_iter(
            scope
                .survey
                .linked()
                .filter(|_| !is_explained)
                .map(gcc::program)
                .transpose()?
                .flatten(),
        ))
    }

    fn check_arrival(
        &self,
        linked: &Part,
        member: &Part,
        went_in: Option<bool>,
    ) -> Option<Finding> {
        gcc::arrival(linked, member).filter(|_| went_in == Some(true))
    }

    fn driver(&self, _: &Code) -> &'static str {
        "clang -fopenmp -fopenmp-targets=..."
    }

    fn does_device_link(&self, link: &Link, _: &Code) -> bool {
        names_targets(link) || (link.is_compiler() && link.has(&["-offload-link"], &[]))
    }

    fn check_link_input(&self, item: &Linked, all: &[Linked]) -> Vec<Finding> {
        let lack = item
            .lacks_runtime(all, "__tgt_target_kernel", "omptarget")
            .filter(|_| !names_targets(item.link));
        Vec::from_iter(
            lack.map(|finding| finding.fix("add -lomptarget -lomp"))
                .into_iter()
                .chain(gcc::link_input(item)),
        )
    }

    fn recipe(&self, members: &[&Part], given: &[String]) -> Option<Result<Recipe>> {
        Some(finish::recipe(members, given))
    }
}
