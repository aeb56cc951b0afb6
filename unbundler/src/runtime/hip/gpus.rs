//! Which image AMD's runtime gives a GPU. The rules are those of `amd_comgr_lookup_code_object`.

use fatbundle_format::FilePath;
use fatbundle_format::Name;
use fatbundle_format::gpu::{Amd, Arch, Gpu, Model, Target, amd};
use fatbundle_format::image::Details;

use crate::model::{Leaf, Unit};
use crate::runtime::gpu_rules::compiled_for_another;
use crate::runtime::{Choice, GpuRules, Role};

/// The ABI version in the ELF header of a code object of version 4.
const ABI_OF_VERSION_4: u8 = 2;

/// The rules for one of AMD's GPUs.
///
/// Where its name does not say, XNACK is off, as by default, and either state of ECC will do.
pub struct AmdGpu(pub Amd);

/// Returns whether the runtime finds an image under this id.
///
/// It compares ids as text, and writes an empty environment field.
pub fn is_findable(target: &Target) -> bool {
    if target.model != Model::Hip || target.gpu.is_none() {
        return true;
    }
    // The triples with a subarchitecture are for later runtimes, which `hip-runtime-needed` says.
    has_later_triple(target) || target.id.contains("-amdgcn-amd-amdhsa--gfx")
}

/// Returns whether `target` has a triple such as `amdgpu9.0a-amd-amdhsa`, which came with LLVM 23.
pub fn has_later_triple(target: &Target) -> bool {
    target.parts().arch.starts_with("amdgpu")
}

fn code_of(leaf: &Leaf) -> Option<&Amd> {
    match &leaf.gpu {
        Some(Gpu::Amd(code)) => Some(code),
        _ => None,
    }
}

/// Returns whether `leaf` is the SPIR-V that only AMD's runtime compiles.
pub fn is_amd_spirv(leaf: &Leaf) -> bool {
    leaf.gpu.is_none() && leaf.image.target.parts().processor == "amdgcnspirv"
}

impl AmdGpu {
    /// Returns the first leaf that was compiled for `processor`, with features that suit the GPU.
    fn first_for<'a>(&self, processor: &str, leaves: &[&'a Leaf], role: Role) -> Option<&'a Leaf> {
        leaves.iter().copied().find(|leaf| {
            let Some(code) = code_of(leaf) else {
                return false;
            };
            code.processor == processor
                && self.has_features_of(code)
                && (role == Role::Unlinked || is_findable(&leaf.image.target))
        })
    }

    /// Which generic target serves a processor is known only for those in the table.
    fn may_be_served_by(&self, code: &Amd) -> bool {
        amd::processor(&self.0.processor).is_none()
            && amd::is_generic(&code.processor)
            && amd::major_version(&code.processor) == amd::major_version(&self.0.processor)
    }

    /// Returns whether `code` is for another processor that the same generic target serves.
    fn is_near_relative(&self, code: &Amd) -> bool {
        let own = amd::processor(&self.0.processor).and_then(|row| row.generic);
        let other = amd::processor(&code.processor).and_then(|row| row.generic);
        own.is_some() && own == other && code.processor != self.0.processor
    }

    fn has_features_of(&self, code: &Amd) -> bool {
        let xnack = self.0.xnack.unwrap_or(false);
        let sramecc_differs =
            matches!((code.sramecc, self.0.sramecc), (Some(a), Some(b)) if a != b);
        code.xnack.is_none_or(|stated| stated == xnack) && !sramecc_differs
    }
}

impl GpuRules for AmdGpu {
    fn gpu(&self) -> Gpu {
        Gpu::Amd(self.0.clone())
    }

    fn symptom(&self) -> &'static str {
        "\"invalid device function\" or hipErrorNoBinaryForGpu"
    }

    fn is_for_maker(&self, leaf: &Leaf) -> bool {
        leaf.arch == Arch::Amdgcn || (leaf.arch.is_spir() && is_amd_spirv(leaf))
    }

    fn mislabelled(&self, target: &Target, details: &Details) -> Option<String> {
        let own = details.gpu.as_ref()?;
        let Gpu::Amd(code) = own else {
            return Some(compiled_for_another(target, own));
        };
        // Code objects before version 4 state every feature, and their ids none.
        if details.abi_version < ABI_OF_VERSION_4 {
            return None;
        }

        if !is_findable(target) {
            let prefix = target.parts().prefix;
            let findable = Name::from(format!("{prefix}-amdgcn-amd-amdhsa--{}", target.short()));
            return Some(format!(
                "AMD's runtime does not find an image stored as {target}, only as {findable}"
            ));
        }
        let xnack_agrees = code.xnack.is_none() || code.xnack == self.0.xnack;
        let sramecc_agrees = code.sramecc.is_none() || code.sramecc == self.0.sramecc;
        if code.processor == self.0.processor && xnack_agrees && sramecc_agrees {
            return None;
        }
        Some(compiled_for_another(target, own))
    }

    fn choose<'a>(&self, leaves: &[&'a Leaf], role: Role) -> Choice<'a> {
        if let Some(own) = self.first_for(&self.0.processor, leaves, role) {
            return Choice::Native(own);
        }
        if let Some(generic) = amd::processor(&self.0.processor).and_then(|row| row.generic)
            && let Some(leaf) = self.first_for(generic, leaves, role)
        {
            return Choice::Native(leaf);
        }
        if let Some(spirv) = leaves.iter().find(|leaf| is_amd_spirv(leaf)) {
            return Choice::Jit(spirv);
        }

        let is_undecided = leaves.iter().any(|leaf| match code_of(leaf) {
            Some(code) => self.may_be_served_by(code),
            None => leaf.gpu.is_none() && self.is_for_maker(leaf),
        });
        if is_undecided {
            return Choice::Unknown;
        }
        Choice::Nothing
    }

    fn workaround(&self, leaves: &[&Leaf], _: &FilePath) -> Option<String> {
        let mut code = leaves.iter().filter_map(|leaf| code_of(leaf));
        let relative = code.find(|code| self.is_near_relative(code))?;
        let version = dotted_version(&relative.processor)?;
        Some(format!(
            "HSA_OVERRIDE_GFX_VERSION={version} may run the code for {}",
            relative.processor
        ))
    }

    fn is_portable(&self, leaf: &Leaf) -> bool {
        is_amd_spirv(leaf)
    }

    fn variants(&self) -> Vec<Gpu> {
        let mut variants = Vec::new();
        for xnack in states(self.0.xnack) {
            for sramecc in states(self.0.sramecc) {
                variants.push(Gpu::Amd(Amd {
                    processor: self.0.processor.clone(),
                    xnack: Some(xnack),
                    sramecc: Some(sramecc),
                }));
            }
        }
        variants
    }

    fn later_gpu(&self) -> Option<Gpu> {
        Gpu::of_id("gfx9999", &[])
    }

    fn compiles_at_run_time(&self, unit: &Unit) -> bool {
        unit.host().needs_any(&["hiprtc", "amd_comgr_do_action"])
    }
}

/// Returns `10.3.0` for `gfx1030`, and `9.0.12` for `gfx90c`.
fn dotted_version(processor: &str) -> Option<String> {
    let major = amd::major_version(processor)?;
    let mut digits = processor.chars().rev().filter_map(|it| it.to_digit(16));
    let stepping = digits.next()?;
    let minor = digits.next()?;
    Some(format!("{major}.{minor}.{stepping}"))
}

/// Returns the states that a feature may have, where a name gives it as `stated`.
fn states(stated: Option<bool>) -> Vec<bool> {
    match stated {
        Some(state) => vec![state],
        None => vec![false, true],
    }
}

#[cfg(test)]
mod tests {
    use fatbundle_format::{Image, Location, Region};

    use super::*;

    fn leaves(devices: &str) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        for device in devices.split(' ') {
            let id = format!("hipv4-amdgcn-amd-amdhsa--{device}");
            let image = Image::new(id, Region::default());
            leaves.extend(Leaf::all_of(Location::default(), &image).unwrap());
        }
        leaves
    }

    fn rules(gpu: &str) -> AmdGpu {
        let fields: Vec<&str> = gpu.split(':').collect();
        let Gpu::Amd(gpu) = Gpu::amd(fields[0], &fields[1..]) else {
            panic!("{gpu} is not AMD's");
        };
        AmdGpu(gpu)
    }

    fn choice(devices: &str, gpu: &str) -> Option<String> {
        let leaves = leaves(devices);
        let leaves: Vec<&Leaf> = leaves.iter().collect();
        match rules(gpu).choose(&leaves, Role::Registered) {
            Choice::Unknown => Some("unknown".into()),
            choice => choice.leaf().map(Leaf::label),
        }
    }

    /// These are the pairs of a subarchitecture and a processor that clang 23 accepts.
    #[test]
    fn a_generic_target_serves_its_members_and_no_other_of_its_major_version() {
        let all = "gfx9-generic gfx11-generic gfx11-7-generic gfx12-generic gfx12-5-generic";
        assert_eq!(choice(all, "gfx1154").unwrap(), "gfx11-generic");
        assert_eq!(choice(all, "gfx1170").unwrap(), "gfx11-7-generic");
        assert_eq!(choice(all, "gfx1251").unwrap(), "gfx12-5-generic");
        assert_eq!(choice(all, "gfx908"), None);
    }

    #[test]
    fn a_processor_after_the_table_may_be_served_by_a_generic_target() {
        assert_eq!(
            choice("gfx1202 gfx12-generic", "gfx1202").unwrap(),
            "gfx1202"
        );
        assert_eq!(choice("gfx12-generic", "gfx1202").unwrap(), "unknown");
        assert_eq!(choice("gfx1201 gfx11-generic", "gfx1202"), None);
        assert_eq!(choice("amdgcnspirv", "gfx1400").unwrap(), "amdgcnspirv");
    }

    #[test]
    fn only_a_near_relative_is_offered_as_a_way_out() {
        let leaves = leaves("gfx90a gfx1030");
        let leaves: Vec<&Leaf> = leaves.iter().collect();
        let advice = rules("gfx1031")
            .workaround(&leaves, &FilePath::default())
            .unwrap();
        assert!(advice.starts_with("HSA_OVERRIDE_GFX_VERSION=10.3.0 "));
        assert_eq!(
            rules("gfx908").workaround(&leaves, &FilePath::default()),
            None
        );
    }

    #[test]
    fn the_exact_processor_comes_before_its_generic_target() {
        let chosen = choice("gfx11-generic gfx1100", "gfx1100");
        assert_eq!(chosen.unwrap(), "gfx1100");
        let chosen = choice("gfx11-generic gfx1100", "gfx1101");
        assert_eq!(chosen.unwrap(), "gfx11-generic");
        assert_eq!(choice("gfx1100", "gfx1101"), None);
    }

    #[test]
    fn a_stated_feature_must_equal_the_gpus() {
        let both = "gfx90a:xnack+ gfx90a:xnack-";
        assert_eq!(choice(both, "gfx90a").unwrap(), "gfx90a:xnack-");
        assert_eq!(choice(both, "gfx90a:xnack+").unwrap(), "gfx90a:xnack+");
        assert_eq!(choice("gfx90a:sramecc+", "gfx90a:sramecc-"), None);
        assert!(choice("gfx90a:sramecc+", "gfx90a").is_some());
    }
}
