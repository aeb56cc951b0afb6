//! Which image NVIDIA's driver gives a GPU.
//!
//! The rules are those of the CUDA programming guide on compatibility.

use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::gpu::nvidia::{self, Release};
use fatbundle_format::gpu::{Arch, Gpu, Model, Nvidia, Target};
use fatbundle_format::image::Details;
use fatbundle_format::{FilePath, Kind, Name};

use super::{relink, toolkit};
use crate::model::{Leaf, Unit};
use crate::runtime::gpu_rules::compiled_for_another;
use crate::runtime::{
    Choice, DriverCause, DriverNeed, GpuRules, Load, Loadable, Obstacle, Role, Way,
};
use crate::wording::quote;

/// What the names of NVIDIA's run-time linkers hold: those of their libraries and functions.
const RUN_TIME_LINKERS: [&str; 3] = ["nvJitLink", "cuLinkAdd", "nvvmAddModule"];

/// The compute capability of the first Blackwell GPUs, times ten.
const BLACKWELL: u32 = 100;

/// The compute capability of the first Hopper GPUs, times ten. Targets have suffixes from them on.
const HOPPER: u32 = 90;

/// Jetson Thor's compute capability, times ten, in CUDA 12 and in CUDA 13.
const THOR_IN_CUDA_12: u32 = 101;
const THOR: u32 = 110;

/// A compute capability that stands for those that are yet to come.
const FAR_FUTURE: u32 = 900;

const STRICTER_PTX: Obstacle = Obstacle {
    cause: "the PTX is labelled as if for any later GPU, and its `.target` ties it to an earlier one",
    symptom: "CUDA_ERROR_INVALID_PTX",
    fix: "build machine code for this GPU, or PTX for a target without `a` or `f`",
    advice: None,
};

/// The rules for one of NVIDIA's GPUs.
pub struct NvidiaGpu(pub Nvidia);

/// When code becomes machine code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiled {
    /// It is machine code, or is tied to a GPU as machine code is.
    Already,
    /// It is compiled for the GPU at hand, as PTX is.
    Later,
}

/// Returns whether `code` serves `gpu`, Tegra aside.
pub fn suits(code: Nvidia, gpu: Nvidia, compiled: Compiled) -> bool {
    let is_no_later = code.version <= gpu.version;
    match code.suffix {
        Some('a') => is_no_later && chip(code) == chip(gpu),
        None if compiled == Compiled::Later => is_no_later,
        _ => is_no_later && chip(code) / 10 == chip(gpu) / 10,
    }
}

/// Returns today's number for a GPU. 10.1 became 11.0, and is no part of the family of 10.0.
fn chip(gpu: Nvidia) -> u32 {
    if gpu.version == THOR_IN_CUDA_12 {
        return THOR;
    }
    gpu.version
}

fn is_tegra(gpu: Nvidia) -> bool {
    nvidia::capability(gpu.version).is_some_and(|row| row.is_tegra)
}

fn code_of(leaf: &Leaf) -> Option<Nvidia> {
    match leaf.gpu {
        Some(Gpu::Nvidia(code)) => Some(code),
        _ => None,
    }
}

/// Returns whether the header of the entry says that it is of this kind, or else its content.
///
/// The driver chooses and compiles Tile IR as it does PTX.
fn is_kind(leaf: &Leaf, kind: Kind) -> bool {
    leaf.kind == Some(kind) || (kind == Kind::Ptx && leaf.kind == Some(Kind::TileIr))
}

/// Returns the target in the text of `ptx`, where that has a suffix which its header lacks.
///
/// A header may say `compute_90` where the text says `sm_90a`. The text decides.
fn hidden_tie(ptx: &Leaf) -> Option<Nvidia> {
    let header = code_of(ptx)?;
    if header.version < HOPPER || header.suffix == Some('a') {
        return None;
    }
    match ptx.ptx_target() {
        Some(Gpu::Nvidia(own)) if own.suffix.is_some() && *own != header => Some(*own),
        _ => None,
    }
}

impl NvidiaGpu {
    /// Returns the leaves of this kind that suit the GPU, the best first.
    fn ranked<'a>(&self, leaves: &[&'a Leaf], kind: Kind, compiled: Compiled) -> Vec<&'a Leaf> {
        let mut suitable = leaves.to_vec();
        suitable.retain(|leaf| {
            is_kind(leaf, kind) && code_of(leaf).is_some_and(|code| suits(code, self.0, compiled))
        });
        suitable.sort_by_key(|leaf| std::cmp::Reverse(code_of(leaf).map(rank)));
        suitable
    }

    /// Returns the PTX that the driver compiles for the GPU.
    pub fn best_ptx<'a>(&self, leaves: &[&'a Leaf]) -> Option<&'a Leaf> {
        let ranked = self.ranked(leaves, Kind::Ptx, Compiled::Later);
        ranked.into_iter().find(|leaf| self.takes_text_of(leaf))
    }

    fn takes_text_of(&self, ptx: &Leaf) -> bool {
        // The text need not be read for the very GPU that the header names.
        if code_of(ptx).is_some_and(|code| code.version == self.0.version) {
            return true;
        }
        hidden_tie(ptx).is_none_or(|own| suits(own, self.0, Compiled::Later))
    }

    /// Before CUDA 13.2, a Tegra and its desktop relatives do not take each other's cubins.
    fn is_promised(&self, cubin: &Leaf) -> bool {
        code_of(cubin)
            .is_some_and(|code| chip(code) == chip(self.0) || !(is_tegra(code) || is_tegra(self.0)))
    }

    /// Returns what a device link would turn into machine code for the GPU.
    fn best_link_input<'a>(&self, leaves: &[&'a Leaf]) -> Option<&'a Leaf> {
        let mut inputs = self.ranked(leaves, Kind::CudaLto, Compiled::Later);
        inputs.extend(self.ranked(leaves, Kind::LlvmBitcode, Compiled::Already));
        inputs.first().copied()
    }

    /// Returns whether something other than the driver might use `leaf` for the GPU, such as a
    /// linker that the library runs.
    fn may_feed_linker(&self, leaf: &Leaf) -> bool {
        leaf.is_undecoded()
            && !is_kind(leaf, Kind::TileIr)
            && code_of(leaf).is_none_or(|code| suits(code, self.0, Compiled::Later))
    }

    fn is_undecided_by(&self, leaf: &Leaf) -> bool {
        let may_be_usable = is_kind(leaf, Kind::Opaque) && self.may_feed_linker(leaf);
        self.is_for_maker(leaf) && (leaf.gpu.is_none() || may_be_usable)
    }

    /// Returns the leaves that the driver could take in place of `chosen`, now or when it is older.
    fn fallbacks<'a>(&self, module: &Loadable<'a>, chosen: &Leaf) -> Vec<&'a Leaf> {
        let cubins = self.ranked(&module.leaves, Kind::Cubin, Compiled::Already);
        let mut fallbacks = Vec::new();
        // Where the only machine code is not promised, it and the PTX back each other up.
        if !cubins.iter().any(|cubin| self.is_promised(cubin)) {
            fallbacks.extend(cubins.first());
        }

        let release = |leaf| self.least_driver(module, leaf).map(|need| need.release);
        let mut oldest = release(chosen);
        let mut others = cubins;
        others.extend(self.ranked(&module.leaves, Kind::Ptx, Compiled::Later));
        for other in others {
            // A fatbin may hold several images for one target, of which the driver may take any.
            let is_twin = other.kind == chosen.kind && other.gpu == chosen.gpu;
            if is_twin || release(other) < oldest {
                oldest = oldest.min(release(other));
                fallbacks.push(other);
            }
        }
        fallbacks
    }
}

/// Newer code comes first, and among equals the more specific.
fn rank(code: Nvidia) -> (u32, bool, bool) {
    (
        code.version,
        code.suffix == Some('a'),
        code.suffix.is_some(),
    )
}

impl GpuRules for NvidiaGpu {
    fn gpu(&self) -> Gpu {
        Gpu::Nvidia(self.0)
    }

    fn symptom(&self) -> &'static str {
        "\"no kernel image is available for execution on the device\""
    }

    fn is_for_maker(&self, leaf: &Leaf) -> bool {
        leaf.arch == Arch::Nvptx
    }

    fn mislabelled(&self, target: &Target, details: &Details) -> Option<String> {
        let own = details.gpu.as_ref()?;
        let compiled = match details.kind {
            Kind::Ptx => Compiled::Later,
            _ => Compiled::Already,
        };
        let fits = match own {
            Gpu::Nvidia(code) if details.kind == Kind::Cubin && hides_its_tie(*code, self.0) => {
                false
            }
            Gpu::Nvidia(code) => suits(*code, self.0, compiled),
            _ => false,
        };
        if fits {
            return None;
        }
        Some(compiled_for_another(target, own))
    }

    fn choose<'a>(&self, leaves: &[&'a Leaf], role: Role) -> Choice<'a> {
        let cubins = self.ranked(leaves, Kind::Cubin, Compiled::Already);
        if let Some(cubin) = cubins.iter().find(|cubin| self.is_promised(cubin)) {
            return Choice::Native(cubin);
        }
        // Code that is not yet linked is judged by what a device link could make of it.
        if role == Role::Unlinked
            && let Some(input) = self.best_link_input(leaves)
        {
            return Choice::Native(input);
        }
        if let Some(ptx) = self.best_ptx(leaves) {
            return Choice::Jit(ptx);
        }
        // LTO IR among a library's data is there for the library to link while it runs.
        if role == Role::Hidden
            && let Some(input) = self.best_link_input(leaves)
        {
            return Choice::Jit(input);
        }

        match cubins.first() {
            Some(cubin) => Choice::Unpromised(cubin),
            None if leaves.iter().any(|leaf| self.is_undecided_by(leaf)) => Choice::Unknown,
            None => Choice::Nothing,
        }
    }

    /// Choosing would read the text of any PTX.
    fn runs_natively(&self, leaf: &Leaf) -> bool {
        is_kind(leaf, Kind::Cubin)
            && code_of(leaf).is_some_and(|code| suits(code, self.0, Compiled::Already))
    }

    fn obstacle(&self, leaves: &[&Leaf], _: Role) -> Option<Obstacle> {
        let by_header = self.ranked(leaves, Kind::Ptx, Compiled::Later);
        if by_header.is_empty() || self.best_ptx(leaves).is_some() {
            return None;
        }
        Some(STRICTER_PTX)
    }

    /// The header counts here, as PTX that says `sm_90a` may use nothing of that target.
    fn workaround(&self, leaves: &[&Leaf], file: &FilePath) -> Option<String> {
        if self.ranked(leaves, Kind::Ptx, Compiled::Later).is_empty() {
            return None;
        }
        Some(try_adding_target(&self.gpu(), file))
    }

    fn load_all<'a>(&self, modules: &[Loadable<'a>]) -> Vec<Load<'a>> {
        let mut loads = Vec::with_capacity(modules.len());
        for module in modules {
            let own = Load::from(self.choose(&module.leaves, module.role));
            loads.push(match own.way {
                Way::Nothing => relink::by_driver(self, modules, module).unwrap_or(own),
                _ => own,
            });
        }

        // One object without code for the GPU spoils the device link of all.
        let mut in_link = modules
            .iter()
            .zip(&loads)
            .filter(|(it, _)| awaits_nvlink(it));
        if in_link.any(|(_, load)| load.way == Way::Nothing) {
            for (module, load) in modules.iter().zip(&mut loads) {
                if awaits_nvlink(module) {
                    load.way = Way::Nothing;
                }
            }
        }
        loads
    }

    fn also_needs<'a>(&self, module: &Loadable<'a>, load: &Load<'a>) -> Vec<&'a Leaf> {
        let mut needed = module.leaves.clone();
        needed.retain(|leaf| {
            self.may_feed_linker(leaf) || (load.way == Way::Unknown && !is_kind(leaf, Kind::Cubin))
        });
        if let Some(chosen) = self.choose(&module.leaves, module.role).leaf() {
            needed.extend(self.fallbacks(module, chosen));
        }

        // A linker may prefer PTX to the cubin that the driver would load.
        let ptx = self.ranked(&module.leaves, Kind::Ptx, Compiled::Later);
        if !ptx.is_empty() && links_at_run_time(module.module.unit) {
            needed.extend(ptx);
        }
        needed
    }

    fn is_portable(&self, leaf: &Leaf) -> bool {
        let is_tied = code_of(leaf).is_some_and(|code| code.suffix == Some('a'));
        is_kind(leaf, Kind::Ptx) && !is_tied
    }

    fn portable_choice<'a>(&self, leaves: &[&'a Leaf]) -> Option<&'a Leaf> {
        let mut as_labelled = leaves.to_vec();
        as_labelled.retain(|leaf| is_kind(leaf, Kind::Ptx) && hidden_tie(leaf).is_none());
        let mut general = as_labelled.clone();
        general.retain(|leaf| !self.is_specific(leaf));
        self.best_ptx(&general)
            .or_else(|| self.best_ptx(&as_labelled))
    }

    fn is_specific(&self, leaf: &Leaf) -> bool {
        code_of(leaf).is_some_and(|code| code.suffix.is_some())
    }

    fn later_gpu(&self) -> Option<Gpu> {
        Some(Gpu::Nvidia(Nvidia {
            version: FAR_FUTURE,
            suffix: None,
        }))
    }

    fn compiles_at_run_time(&self, unit: &Unit) -> bool {
        unit.host().needs_any(&["nvrtc"])
    }

    fn least_driver_of_file(&self, modules: &[Loadable]) -> Option<DriverNeed> {
        // The header of a cubin for Blackwell is the same from CUDA 12.8 on.
        let registered = modules
            .iter()
            .filter(|it| it.role == Role::Registered && it.counts);
        let linked = registered.filter(|it| it.module.unit.is_linked());
        let leaves = linked.flat_map(|module| &module.leaves);
        let cubins = leaves.filter(|leaf| self.0.version >= BLACKWELL && self.runs_natively(leaf));
        let sample = cubins.min_by_key(|leaf| leaf.image.data.len())?;
        Some(DriverNeed {
            release: Release(toolkit::of_note(&sample.image)?, 0),
            cause: DriverCause::Toolkit,
        })
    }

    fn least_driver(&self, module: &Loadable, leaf: &Leaf) -> Option<DriverNeed> {
        // The module's other images give its toolkit away, whose code needs that major version.
        let others = module.leaves.iter().filter_map(|other| need_of(other));
        let toolkit = others
            .map(|need| need.release.0)
            .max()
            .map(|major| DriverNeed {
                release: Release(major, 0),
                cause: DriverCause::Toolkit,
            });
        let gpu = nvidia::capability(self.0.version).map(|row| DriverNeed {
            release: row.since,
            cause: DriverCause::Gpu,
        });
        need_of(leaf).max(toolkit).max(gpu)
    }
}

/// Returns the advice to compile the PTX in `file` for `gpu`. A package is repaired as a whole.
pub fn try_adding_target(gpu: &Gpu, file: &FilePath) -> String {
    let outermost = quote(&Name::of_path(file.steps()[0]));
    format!("try `fatbundle repair --add-target {gpu} --in-place {outermost}`")
}

/// From Blackwell on, a label without the `a` offers a cubin to later GPUs of its family.
fn hides_its_tie(code: Nvidia, label: Nvidia) -> bool {
    code.version >= BLACKWELL && code.suffix == Some('a') && label.suffix != Some('a')
}

fn awaits_nvlink(module: &Loadable) -> bool {
    module.counts && module.role == Role::Unlinked && module.model == Model::Cuda
}

/// LTO IR in a linked file has no other use, and so gives away a linker that is loaded by name.
fn links_at_run_time(unit: &Unit) -> bool {
    *unit.cache.links_at_run_time.get_or_init(|| {
        let mut headers = unit.images().filter_map(EntryHeader::of);
        unit.is_linked()
            && (headers.any(|header| header.kind() == Kind::CudaLto)
                || unit.host().needs_any(&RUN_TIME_LINKERS))
    })
}

/// Returns the least driver that reads the form and the compression of `leaf`, whatever the GPU.
pub fn need_of(leaf: &Leaf) -> Option<DriverNeed> {
    let Some(header) = EntryHeader::of(&leaf.image) else {
        return leaf.ptx_version.map(|version| DriverNeed {
            release: Release::for_ptx(version),
            cause: DriverCause::Ptx,
        });
    };

    let is_before_blackwell = code_of(leaf).is_some_and(|code| code.version < BLACKWELL);
    let form = match header.kind() {
        Kind::Ptx => Some(DriverNeed {
            release: Release::for_ptx(header.version()),
            cause: DriverCause::Ptx,
        }),
        Kind::TileIr => {
            // Its version is that of the release that wrote it, in two bytes.
            let [major, minor] = header.version().0.to_be_bytes();
            Some(DriverNeed {
                release: Release(major.into(), minor.into()),
                cause: DriverCause::Ptx,
            })
        }
        Kind::Cubin if header.version() >= (1, 8) && is_before_blackwell => Some(DriverNeed {
            release: Release::WITH_CUBIN_ABI_8,
            cause: DriverCause::MachineCode,
        }),
        _ => None,
    };
    if !header.is_zstd() {
        return form;
    }
    form.max(Some(DriverNeed {
        release: Release::WITH_ZSTD,
        cause: DriverCause::Zstd,
    }))
}

#[cfg(test)]
mod tests {
    use fatbundle_format::{Image, Location};

    use super::*;

    fn leaf(id: &str) -> Leaf {
        let mut text = Vec::new();
        // `compute_90=90a` has the header of the first target, and the text of the second.
        let (id, in_text) = id.split_once('=').unwrap_or((id, ""));
        if let Some(in_header) = id.strip_prefix("compute_") {
            let target = if in_text.is_empty() {
                in_header
            } else {
                in_text
            };
            text = format!(".version 8.0\n.target sm_{target}\n").into_bytes();
        }
        let image = Image::new(id, text.into());
        let mut leaf = Leaf::all_of(Location::default(), &image).unwrap().remove(0);
        leaf.gpu = Gpu::of_id(id, &[]);
        if id.starts_with("sm_") {
            leaf.kind = Some(Kind::Cubin);
        }
        leaf
    }

    fn choice(ids: &str, version: u32) -> String {
        let leaves: Vec<Leaf> = ids.split(' ').map(leaf).collect();
        let leaves: Vec<&Leaf> = leaves.iter().collect();
        let gpu = NvidiaGpu(Nvidia {
            version,
            suffix: None,
        });
        match gpu.choose(&leaves, Role::Registered) {
            Choice::Native(leaf) | Choice::Jit(leaf) => leaf.label(),
            Choice::Unpromised(leaf) => format!("{}?", leaf.label()),
            Choice::Nothing => "nothing".into(),
            Choice::Unknown => "unknown".into(),
        }
    }

    #[test]
    fn a_cubin_serves_its_major_version_from_its_own_minor_on() {
        assert_eq!(choice("sm_80 sm_86 sm_90", 89), "sm_86");
        assert_eq!(choice("sm_86 sm_90", 80), "nothing");
        assert_eq!(choice("sm_80", 90), "nothing");
        assert_eq!(choice("sm_80 compute_80", 90), "compute_80");
    }

    #[test]
    fn a_suffix_ties_code_to_one_gpu_or_family() {
        assert_eq!(choice("sm_90 sm_90a", 90), "sm_90a");
        assert_eq!(choice("compute_90a", 100), "nothing");
        assert_eq!(choice("sm_100a", 103), "nothing");
        assert_eq!(choice("compute_100f", 103), "compute_100f");
        assert_eq!(choice("compute_100f", 120), "nothing");
        assert_eq!(choice("sm_100f", 101), "nothing");
    }

    #[test]
    fn the_text_of_ptx_decides_where_it_is_stricter_than_its_header() {
        assert_eq!(choice("compute_90=90a", 90), "compute_90");
        assert_eq!(choice("compute_90=90a", 120), "nothing");
        assert_eq!(choice("compute_80 compute_90=90a", 120), "compute_80");
        assert_eq!(choice("compute_100f=100a", 103), "nothing");
    }

    #[test]
    fn rubin_is_of_the_family_of_the_first_blackwell() {
        assert_eq!(choice("sm_100 sm_103a sm_120", 107), "sm_100");
        assert_eq!(choice("sm_107", 103), "nothing");
    }

    /// These are the answers of `nvlink` and `ptxas` 13.5.
    #[test]
    fn thor_takes_what_was_built_under_its_old_number() {
        assert_eq!(choice("sm_101", 110), "sm_101");
        assert_eq!(choice("compute_101a", 110), "compute_101a");
        assert_eq!(choice("compute_101f", 103), "nothing");
        assert_eq!(choice("compute_101", 103), "compute_101");
        assert_eq!(choice("sm_100 sm_101", 107), "sm_100");
        assert_eq!(choice("sm_100", 110), "nothing");
    }

    #[test]
    fn a_gpu_after_the_tables_is_judged_by_the_same_rules() {
        assert_eq!(choice("sm_120 compute_90", 122), "sm_120");
        assert_eq!(choice("sm_120 compute_120f compute_90", 130), "compute_90");
    }

    #[test]
    fn a_pairing_with_a_tegra_comes_last() {
        assert_eq!(choice("sm_80 sm_86 sm_87", 89), "sm_86");
        assert_eq!(choice("sm_86 compute_80", 87), "compute_80");
        assert_eq!(choice("sm_80 sm_86", 87), "sm_86?");
        assert_eq!(choice("sm_86 sm_87", 87), "sm_87");
        assert_eq!(choice("sm_86 sm_88", 89), "sm_86");
    }
}
