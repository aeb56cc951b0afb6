//! Makes the record of an image that was never registered.

use fatbundle_format::container::attributes::{Attributes, KernelEntry, Record};
use fatbundle_format::gpu::{Arch, Model, Target};
use fatbundle_format::image::{Details, spirv};
use fatbundle_format::{Error, Image, Kind, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;

use super::object::USUAL_VERSION;
use crate::edit::Permissions;

/// The opcode `OpDecorate` of SPIR-V.
const OP_DECORATE: u16 = 71;
/// The decoration `SpecId`, of a specialization constant.
const SPEC_ID: u32 = 1;
/// The decoration `HostAccessINTEL` of a device global, by its first number and by today's.
const HOST_ACCESS: [u32; 2] = [6147, 6188];

/// Returns `image` with a record. One that has none gets one with the kernels that it holds.
pub(super) fn ensure(
    image: Image,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<Image> {
    if image.record().is_some() {
        return Ok(image);
    }
    let details = image.inspect()?;
    require_finished(&image, &details).map_err(|error| image.data.locate(0, error))?;

    let target = &image.target;
    let otherwise = "wrap from a donor or a manifest, which keep the properties";
    if details.kind == Kind::Spirv && needs_properties(&image)? {
        let loss = codes::FORCED.says(format!(
            "the image for {target} has specialization constants or device globals, which the \
             host cannot set without the image's properties"
        ));
        permissions.allow(loss, otherwise, warnings)?;
    } else {
        warnings.push(codes::CHECK_THE_INPUT.says(format!(
            "the image for {target} comes without properties, so each kernel is given all of its \
             arguments; if the compiler has removed some, {otherwise}"
        )));
    }

    let mut record = Record {
        version: USUAL_VERSION,
        ..Record::default()
    };
    for name in details.kernel_names() {
        record.entries.push(KernelEntry {
            name: name.clone(),
            ..KernelEntry::default()
        });
    }
    let id = Target::of(Model::Sycl, target.parts().arch.as_bytes()).id;
    Ok(Image::new(id, image.data.clone()).with(Attributes::Sycl(record.into())))
}

/// Fails unless the runtime could launch a kernel from `image` as it is.
fn require_finished(image: &Image, details: &Details) -> Result<()> {
    let target = &image.target;
    if details.kind == Kind::LlvmBitcode {
        let cause = format!(
            "the image for {target} is LLVM bitcode, which needs a device link before it can be \
             registered"
        );
        let hint =
            "run `icpx -fsycl -fsycl-link` on the object, or `fatbundle repair` on its library";
        return Err(Error::refused(cause).hint(hint));
    }
    if !is_accepted(details.kind, target) {
        let kind = details.kind.name();
        let cause = format!("the image is {kind}, which the runtime does not accept for {target}");
        let hint = "SPIR-V is spir64, GPU code spir64_gen, and CPU code spir64_x86_64";
        return Err(Error::refused(cause).hint(hint));
    }
    if details.kernels.is_empty() {
        return Err(Error::refused(format!(
            "no kernel was found in the image for {target}, so the runtime would never choose it"
        )));
    }
    Ok(())
}

fn is_accepted(kind: Kind, target: &Target) -> bool {
    match kind {
        Kind::Spirv => target.parts().arch == "spir64",
        Kind::CpuAot => matches!(target.arch, Arch::IntelCpu | Arch::IntelFpga),
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => target.arch == Arch::IntelGpu,
        _ => !target.arch.is_spir(),
    }
}

/// Returns whether a SPIR-V module has something that the runtime finds only by its properties.
fn needs_properties(image: &Image) -> Result<bool> {
    let bytes = spirv::load(&image.data)?;
    let mut is_needed = false;
    spirv::walk(&image.data, &bytes, |_, instruction| {
        if let (OP_DECORATE, [_target, decoration, ..]) = spirv::decode(instruction) {
            is_needed |= *decoration == SPEC_ID || HOST_ACCESS.contains(&decoration.get());
        }
    })?;
    Ok(is_needed)
}
