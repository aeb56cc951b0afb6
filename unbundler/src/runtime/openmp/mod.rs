//! The OpenMP offload runtimes of LLVM and GCC.

mod gcc;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::{Gpu, Model};
use fatbundle_format::{Result, requests};

use super::{Runtime, Scope};
use crate::Finding;
use crate::finding::codes;
use crate::link::{Link, Linked};
use crate::model::{Entry, Module, Unit};

/// The rules of OpenMP offload.
pub struct OpenMp;

fn names_targets(link: &Link) -> bool {
    let options = ["-fopenmp-targets=*", "-offload-arch=*", "-Qopenmp-targets*"];
    link.is_compiler() && link.has(&options, &[])
}

impl Runtime for OpenMp {
    fn model(&self) -> Model {
        Model::OpenMp
    }

    fn awaits_link(&self, unit: &Unit) -> bool {
        let Ok(Some(object)) = unit.object() else {
            return false;
        };
        requests::entry_tables(&object).any(|table| object.sections[table].size > 0)
    }

    fn how_to_add(&self, module: Module, gpu: &Gpu) -> String {
        match gpu {
            _ if module.container().format == Format::GCC_PTX => {
                format!("compile with `-foffload-options=nvptx-none=-march-map={gpu}`")
            }
            Gpu::Intel(_) => format!(
                "compile and link with `-fopenmp-targets=spir64`, or with \
                 `-fopenmp-targets=spir64_gen -Xs \"-device {gpu}\"`"
            ),
            _ => format!("compile and link with `-fopenmp --offload-arch={gpu}`"),
        }
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let mut explained = scope.explained.iter();
        if let Some(linked) = scope.inventory.linked()
            && !explained.any(|finding| finding.is(codes::GCC_OFFLOAD_MISSING))
        {
            return Ok(Vec::from_iter(gcc::program(linked)?));
        }
        Ok(Vec::new())
    }

    fn check_arrival(
        &self,
        linked: &Unit,
        member: &Unit,
        went_in: Option<bool>,
    ) -> Option<Finding> {
        if went_in != Some(true) {
            return None;
        }
        gcc::arrival(linked, member)
    }

    fn can_be_finished(&self) -> bool {
        true
    }

    fn driver(&self, _: Entry) -> &'static str {
        "clang -fopenmp -fopenmp-targets=..."
    }

    fn does_device_link(&self, link: &Link, _: Entry) -> bool {
        names_targets(link) || (link.is_compiler() && link.has(&["-offload-link"], &[]))
    }

    fn check_link_input(&self, item: &Linked, all: &[Linked]) -> Vec<Finding> {
        let mut findings = Vec::new();
        if !names_targets(item.link)
            && let Some(lack) = item.lacks_runtime(all, "__tgt_target_kernel", "omptarget")
        {
            findings.push(lack.fix("add -lomptarget -lomp"));
        }
        findings.extend(gcc::link_input(item));
        findings
    }
}
