//! Which image Intel's runtime and driver give a GPU.
//!
//! The runtime goes by an image's id and properties. The driver then looks into the image, as
//! `unpackSingleDeviceBinary` does in Intel's compute runtime.

use fatbundle_format::gpu::intel::{self, Device};
use fatbundle_format::gpu::{Arch, Gpu};
use fatbundle_format::image::intel_targets::{IntelBinary, MemberName};

use crate::model::Leaf;
use crate::runtime::hip::gpus::is_amd_spirv;
use crate::runtime::{Choice, GpuRules, Load, Loadable, Obstacle, Role};

/// The set of properties that says what an image needs of a device.
const REQUIREMENTS: &str = "SYCL/device requirements";

/// A property's bytes start with their own length.
const PROPERTY_HEADER_BYTES: usize = 8;

/// `sycl::aspect::fp64`, as the property `aspects` lists it.
const ASPECT_FP64: [u8; 4] = 6_u32.to_le_bytes();

const NO_DOUBLES: Obstacle = Obstacle {
    cause: "the code needs double precision, which that GPU lacks",
    symptom: "\"Required aspect fp64 is not supported on the device\"",
    fix: "compute in float there, and build with -fsycl-device-code-split=per_kernel",
    advice: Some("compute in single precision, as this GPU has no double precision"),
};

/// The rules for one of Intel's GPUs.
pub struct IntelGpu(pub Device);

/// Which GPUs the runtime offers an ahead-of-time image to.
enum OfferedTo {
    /// Its id or its properties name one device. That is `None` where no table knows the name.
    One(Option<Device>),
    /// It names none, so the driver decides.
    All,
}

/// Returns the value of one of the device requirements in the record of `leaf`.
fn requirement<'a>(leaf: &'a Leaf, name: &str) -> Option<&'a [u8]> {
    let mut sets = leaf.image.record()?.property_sets.iter();
    let set = sets.find(|set| set.name == REQUIREMENTS)?;
    let property = set.properties.iter().find(|it| it.name == name)?;
    property.bytes.get(PROPERTY_HEADER_BYTES..)
}

fn offered_to(leaf: &Leaf) -> OfferedTo {
    if let Some(Gpu::Intel(device)) = leaf.gpu {
        return OfferedTo::One(Some(device));
    }
    match requirement(leaf, "compile_target") {
        Some(name) if name.starts_with(b"intel_gpu_") => {
            let name = String::from_utf8_lossy(name);
            OfferedTo::One(intel::device(name.trim_end_matches('\0')))
        }
        _ => OfferedTo::All,
    }
}

/// An image with a record says so there, and need not be decompressed.
fn needs_doubles(leaf: &Leaf) -> bool {
    if leaf.image.record().is_some() {
        let aspects = requirement(leaf, "aspects").unwrap_or_default();
        return aspects
            .chunks(ASPECT_FP64.len())
            .any(|it| it == ASPECT_FP64);
    }
    let mut modules = leaf.intel_binaries().iter().filter_map(|it| it.spirv);
    modules.any(|module| module.needs_doubles)
}

impl IntelGpu {
    /// Level Zero takes the first `spir64_gen` image that it is offered, so one for another GPU
    /// hides the SPIR-V.
    fn by_target<'a>(&self, leaves: &[&'a Leaf]) -> Choice<'a> {
        for leaf in leaves.iter().filter(|leaf| leaf.arch == Arch::IntelGpu) {
            match offered_to(leaf) {
                OfferedTo::All => return self.by_driver(leaf),
                OfferedTo::One(device) if device == Some(self.0) => return Choice::Native(leaf),
                OfferedTo::One(_) => {}
            }
        }
        match leaves.iter().find(|leaf| self.is_portable(leaf)) {
            Some(spirv) => Choice::Jit(spirv),
            None => Choice::Nothing,
        }
    }

    /// Returns what the driver makes of an image that names no device.
    fn by_driver<'a>(&self, leaf: &'a Leaf) -> Choice<'a> {
        let all = leaf.intel_binaries();
        let found: Vec<&IntelBinary> = all.iter().filter(|it| self.finds(it)).collect();
        if found.iter().any(|binary| self.runs(binary)) {
            Choice::Native(leaf)
        } else if found.iter().any(|binary| binary.spirv.is_some()) {
            Choice::Jit(leaf)
        } else if all.is_empty() || found.iter().any(|binary| binary.devices.is_empty()) {
            Choice::Unknown
        } else {
            Choice::Nothing
        }
    }

    /// Returns whether the driver looks at `binary` for this GPU.
    fn finds(&self, binary: &IntelBinary) -> bool {
        match binary.member {
            None => true,
            Some(MemberName::Version(device)) => device == self.0,
            Some(MemberName::Platform(device)) => self.0.takes_code_for(device),
        }
    }

    /// A member whose code names no device is taken at its name.
    fn runs(&self, binary: &IntelBinary) -> bool {
        if binary.devices.is_empty() {
            return binary.has_machine_code && binary.member.is_some();
        }
        let mut devices = binary.devices.iter();
        devices.any(|&device| self.0.takes_code_for(device))
    }

    /// A device link may yet part the kernels that need double precision from the others.
    fn lacks_doubles_for(&self, choice: Choice, role: Role) -> bool {
        if self.0.has_doubles() || role == Role::Unlinked {
            return false;
        }
        match choice {
            Choice::Jit(leaf) => needs_doubles(leaf),
            // The compiler has made machine code of it, so only the runtime could refuse it.
            Choice::Native(leaf) => leaf.image.record().is_some() && needs_doubles(leaf),
            Choice::Unpromised(_) | Choice::Nothing | Choice::Unknown => false,
        }
    }
}

impl GpuRules for IntelGpu {
    fn gpu(&self) -> Gpu {
        Gpu::Intel(self.0)
    }

    fn symptom(&self) -> &'static str {
        "\"No kernel named … was found\", or an error about an invalid binary"
    }

    fn is_for_maker(&self, leaf: &Leaf) -> bool {
        leaf.arch == Arch::IntelGpu || self.is_portable(leaf)
    }

    fn choose<'a>(&self, leaves: &[&'a Leaf], role: Role) -> Choice<'a> {
        let choice = self.by_target(leaves);
        if self.lacks_doubles_for(choice, role) {
            return Choice::Nothing;
        }
        choice
    }

    fn obstacle(&self, leaves: &[&Leaf], role: Role) -> Option<Obstacle> {
        if self.lacks_doubles_for(self.by_target(leaves), role) {
            return Some(NO_DOUBLES);
        }
        None
    }

    /// Without the image that hides the SPIR-V, the answer would change, so all stay.
    fn also_needs<'a>(&self, module: &Loadable<'a>, load: &Load<'a>) -> Vec<&'a Leaf> {
        let mut needed = module.leaves.clone();
        needed.retain(|leaf| load.leaves.is_empty() && self.is_for_maker(leaf));
        needed
    }

    fn is_portable(&self, leaf: &Leaf) -> bool {
        leaf.arch == Arch::Spirv && !is_amd_spirv(leaf)
    }
}

#[cfg(test)]
mod tests {
    use fatbundle_format::{Image, Location};

    use super::*;

    /// `ocloc` has compiled these for `tgllp`. The archive also has a member for `skl`.
    const ZEBIN: &[u8] = include_bytes!("../../../../testdata/images/zebin");
    const ARCHIVE: &[u8] = include_bytes!("../../../../testdata/images/several");
    const SPIRV: &[u8] = include_bytes!("../../../../testdata/images/add.spv");

    fn way(images: &[(&str, &[u8])], gpu: &str) -> &'static str {
        let mut leaves = Vec::new();
        for (id, bytes) in images {
            let image = Image::new(*id, bytes.to_vec().into());
            leaves.extend(Leaf::all_of(Location::default(), &image).unwrap());
        }
        let leaves: Vec<&Leaf> = leaves.iter().collect();
        match IntelGpu(intel::device(gpu).unwrap()).choose(&leaves, Role::Registered) {
            Choice::Native(_) | Choice::Unpromised(_) => "native",
            Choice::Jit(_) => "jit",
            Choice::Nothing => "nothing",
            Choice::Unknown => "unknown",
        }
    }

    /// Returns the zebin with another name for the section of its SPIR-V.
    fn zebin_without_spirv() -> Vec<u8> {
        let mut zebin = ZEBIN.to_vec();
        let name = memchr::memmem::find(&zebin, b".spv\0").unwrap();
        zebin[name + 1] = b'x';
        zebin
    }

    #[test]
    fn a_zebin_for_another_gpu_is_compiled_again_from_its_spirv() {
        assert_eq!(way(&[("spir64_gen", ZEBIN)], "tgllp"), "native");
        assert_eq!(way(&[("spir64_gen", ZEBIN)], "pvc"), "jit");
        assert_eq!(way(&[("spir64_gen", ZEBIN)], "40.0.0"), "jit");
        let bare = zebin_without_spirv();
        assert_eq!(way(&[("spir64_gen", &bare)], "pvc"), "nothing");
    }

    #[test]
    fn machine_code_hides_spirv_unless_its_id_names_its_device() {
        let bare = zebin_without_spirv();
        let spirv = ("spir64", SPIRV);
        assert_eq!(way(&[("spir64_gen", &bare), spirv], "pvc"), "nothing");
        assert_eq!(way(&[("sycl-intel_gpu_tgllp", &bare), spirv], "pvc"), "jit");
    }

    #[test]
    fn an_archive_serves_the_devices_of_its_members() {
        assert_eq!(way(&[("spir64_gen", ARCHIVE)], "tgllp"), "native");
        assert_eq!(way(&[("spir64_gen", ARCHIVE)], "skl"), "native");
        assert_ne!(way(&[("spir64_gen", ARCHIVE)], "pvc"), "native");
        assert_eq!(way(&[("spir64_gen", b"no image")], "pvc"), "unknown");
    }

    #[test]
    fn code_for_the_first_chip_of_a_family_serves_the_others_and_not_the_reverse() {
        let g10 = intel::device("dg2").unwrap();
        let g11 = intel::device("acm-g11").unwrap();
        assert!(g11.takes_code_for(g10));
        assert!(!g10.takes_code_for(g11));
    }

    #[test]
    fn double_precision_needs_a_gpu_that_has_it() {
        let float64 = [0x11, 0, 2, 0, 10, 0, 0, 0];
        let doubles = [&SPIRV[..20], &float64, &SPIRV[20..]].concat();
        assert_eq!(way(&[("spir64", SPIRV)], "dg2"), "jit");
        assert_eq!(way(&[("spir64", &doubles)], "dg2"), "nothing");
        assert_eq!(way(&[("spir64", &doubles)], "mtl_h"), "jit");
    }
}
