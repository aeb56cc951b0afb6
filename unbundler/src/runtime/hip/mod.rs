//! AMD's HIP runtime.

pub mod finish;
pub mod gpus;

use fatbundle_format::Result;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::requests::{Pointee, Wrapper};
use fatbundle_format::target::Model;

use super::{Recipe, Runtime, Scope, registrations};
use crate::Finding;
use crate::finding::codes;
use crate::link::Link;
use crate::survey::{Code, Definers, Part};

pub struct Hip;

impl Runtime for Hip {
    fn model(&self) -> Model {
        Model::Hip
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        let mut findings = registrations::check_all(scope, Model::Hip)?;
        for part in &scope.survey.parts {
            let mut own = Vec::from_iter(part.node.containers.iter().filter_map(runtime_needed));
            own.sort_by_key(|finding| finding.message.clone());
            own.dedup_by_key(|finding| finding.message.clone());
            findings.extend(
                absent_code(part)
                    .into_iter()
                    .chain(own)
                    .map(|finding| finding.at(part.location())),
            );
        }
        // One member says it for all.
        let mut is_said = false;
        findings.retain(|finding| {
            !finding.is_any(&[codes::HIP_RUNTIME_NEEDED]) || !std::mem::replace(&mut is_said, true)
        });
        Ok(findings)
    }

    fn recipe(&self, members: &[&Part], given: &[String]) -> Option<Result<Recipe>> {
        finish::recipe(members, given)
    }

    /// Said only of a member without kernels. Whether those of the others arrived is seen by their names.
    fn is_device_linked(&self, part: &Part, definers: &Definers) -> bool {
        let mut awaited = part
            .host
            .imports
            .iter()
            .filter(|name| finish::is_link_symbol(name))
            .peekable();
        part.offered().next().is_none()
            && awaited.peek().is_some()
            && awaited.all(|name| definers.of(name).is_some())
    }

    fn driver(&self, _: &Code) -> &'static str {
        "clang --hip-link -fgpu-rdc"
    }

    fn does_device_link(&self, link: &Link, _: &Code) -> bool {
        link.is_compiler()
            && (link.tool == "hipcc" || link.has(&["-offload-link", "-hip-link", "-fgpu-rdc"], &[]))
    }
}

/// What AMD's lookup makes of a bundle's form.
fn runtime_needed(container: &Container) -> Option<Finding> {
    let is_for_runtime =
        container.format == Format::BUNDLE && (container.loaded || container.section.is_none());
    container
        .images
        .iter()
        .find(|image| is_for_runtime && image.target.id.starts_with(b"hipv4-"))?;
    let table: usize = 32
        + container
            .images
            .iter()
            .map(|image| 24 + image.target.id.len())
            .sum::<usize>();
    let (rule, message, fix) = match container
        .options
        .compression
        .map(|compression| compression.version)
    {
        Some(1) => (
            codes::HIP_BUNDLE_UNUSABLE,
            "its bundle is compressed in version 1, which the runtime of ROCm 6.3 does not take",
            "compress it in version 2, as with COMPRESSED_BUNDLE_FORMAT_VERSION=2",
        ),
        Some(3..) => (
            codes::HIP_RUNTIME_NEEDED,
            "its bundle is compressed in version 3, which takes a runtime later than ROCm 6.3",
            "for earlier ones, compile with COMPRESSED_BUNDLE_FORMAT_VERSION=2",
        ),
        None if table > 4096 => (
            codes::HIP_BUNDLE_UNUSABLE,
            "its bundle's table is longer than the 4096 bytes that AMD's runtime reads",
            "build for fewer targets, or for generic ones",
        ),
        _ => return None,
    };
    Some(rule.says(message).fix(fix))
}

fn absent_code(part: &Part) -> Option<Finding> {
    let is_undefined =
        |wrapper: &Wrapper| wrapper.model == Model::Hip && wrapper.points_at == Pointee::Undefined;
    if part.node.is_linked() && part.host.wrappers.iter().any(is_undefined) {
        let message = "its relocatable HIP code had no device link, so loading fails with \"undefined symbol: __hip_fatbin\"";
        return Some(
            codes::DEVICE_LINK_MISSING
                .says(message)
                .fix("link with `clang --hip-link -fgpu-rdc`"),
        );
    }
    if part
        .host
        .wrappers
        .iter()
        .any(|wrapper| wrapper.points_at == Pointee::External)
    {
        let message =
            "its HIP device code is external: it was moved to side files, which are not checked";
        return Some(codes::DEVICE_CODE_EXTERNAL.says(message));
    }
    let is_stripped =
        part.node.containers.is_empty() && part.faults.is_empty() && !part.node.is_linked();
    (is_stripped && part.host.imports_any("__hip_fatbin")).then(|| {
        let message =
            "the host code registers a HIP module whose relocatable device code was removed";
        codes::DEVICE_CODE_REMOVED
            .says(message)
            .fix("build it again, and leave its bundle sections in place")
    })
}
