//! Architectures and generations, in the spellings of nvcc, CMake, PyTorch, ROCm and DPC++.

use std::ops::Range;

use fatbundle_format::gpu::nvidia::{self, Capability, Release};
use fatbundle_format::gpu::{Arch, Gpu, Nvidia, Target, amd, intel};
use fatbundle_format::{Error, Name, Result};

/// What may follow an architecture, to say which kinds of code are built for it.
const KIND_SUFFIXES: [&str; 3] = ["+ptx", "-real", "-virtual"];

/// What may stand before an architecture, as DPC++ and `rocminfo` write it.
const MAKER_PREFIXES: [&str; 3] = ["nvidia_gpu_", "amd_gpu_", "amdgcn-amd-amdhsa--"];

/// What may stand before a compute capability.
const CAPABILITY_PREFIXES: [&str; 6] = ["sm_", "sm-", "sm", "compute_", "lto_", "cc"];

/// Compute capabilities that are yet to come lie here. Any other unknown one is a slip.
const LATER_CAPABILITIES: Range<u32> = 100..200;

/// The major versions of AMD's processors that are yet to come lie here.
const LATER_AMD_VERSIONS: Range<u32> = 11..20;

/// The compute capability of the first Fermi GPUs, times ten.
const FERMI: u32 = 20;

/// The oldest compute capability that CUDA 13 builds for, times ten.
const OLDEST_IN_ALL: u32 = 75;

/// The compute capability of the K80, times ten, which PyTorch calls `Kepler+Tesla`.
const KEPLER_TESLA: u32 = 37;

/// Returns the device in `word` if that is a whole target id, as `list` prints it, and else `word`.
pub(super) fn without_triple(word: &str) -> String {
    let target = Target::new(word);
    let parts = target.parts();
    match &target.gpu {
        Some(_) if parts.arch.is_empty() || target.arch == Arch::Other => word.into(),
        Some(gpu) if parts.processor.is_empty() => gpu.to_string(),
        Some(_) => parts.device(),
        None => word.into(),
    }
}

/// Returns whether `word` asks for PTX too. PyTorch, CMake and nvcc each have a way to say so.
pub(super) fn asks_for_ptx(word: &str) -> bool {
    word.ends_with("+ptx") || word.ends_with("-virtual") || word.starts_with("compute_")
}

/// Returns the GPUs that `word`, in lower case, stands for. There are none if it is no
/// architecture or generation.
pub(super) fn parse(word: &str) -> Result<Vec<Gpu>> {
    let mut word = word;
    for suffix in KIND_SUFFIXES {
        word = word.strip_suffix(suffix).unwrap_or(word);
    }
    for prefix in MAKER_PREFIXES {
        word = word.strip_prefix(prefix).unwrap_or(word);
    }

    if let Some(version) = capability(word)? {
        return Ok(vec![Gpu::nvidia(version)]);
    }
    if word.starts_with("gfx") {
        return Ok(amd_target(word));
    }
    if let Some(device) = intel::device(word) {
        return Ok(vec![Gpu::Intel(device)]);
    }

    let rows = nvidia::CAPABILITIES.iter();
    let members = rows.filter(|row| is_in_group(row, word));
    Ok(members.map(|row| Gpu::nvidia(row.version)).collect())
}

/// Returns the compute capability that `word` names, times ten.
fn capability(word: &str) -> Result<Option<u32>> {
    let prefixed = CAPABILITY_PREFIXES
        .iter()
        .find_map(|prefix| word.strip_prefix(prefix));
    let number = prefixed.unwrap_or(word);
    let without_dot = match number.split_once('.') {
        Some((major, minor)) if minor.trim_end_matches(['a', 'f']).len() == 1 => {
            format!("{major}{minor}")
        }
        _ => number.into(),
    };
    let Some(Nvidia { version, .. }) = Nvidia::parse(&without_dot) else {
        return Ok(None);
    };

    let is_known = nvidia::capability(version).is_some();
    if prefixed.is_none() {
        let has_dot = number.contains('.');
        if !has_dot && version < FERMI {
            return Err(without_minor_version(word, version));
        }
        if has_dot && !is_known && is_rather_a_release(version) {
            return Err(release_of_cuda(word, version));
        }
    }
    if is_known || LATER_CAPABILITIES.contains(&version) {
        return Ok(Some(version));
    }
    Ok(None)
}

/// 12.4 is a release of CUDA, and NVIDIA has gone past that capability without using it.
fn is_rather_a_release(version: u32) -> bool {
    let major = version / 10;
    let release = Release(major as u16, (version % 10) as u16);
    let mut rows = nvidia::CAPABILITIES.iter();
    rows.any(|row| row.version / 10 == major) && release.branch().is_some()
}

fn without_minor_version(word: &str, number: u32) -> Error {
    let cause = format!("`{}` does not say which GPU is meant", Name::from(word));
    let hint = format!("give a compute capability with its minor version, as in {number}.0");
    Error::refused(cause).hint(hint)
}

fn release_of_cuda(word: &str, version: u32) -> Error {
    let cause = format!(
        "`{}` is a release of CUDA, and no known GPU has that compute capability",
        Name::from(word)
    );
    let hint = format!("give a driver with --cuda-driver, or write sm_{version} for a new GPU");
    Error::refused(cause).hint(hint)
}

/// Returns whether the capability in `row` belongs to a generation, or to one of CMake's groups.
fn is_in_group(row: &Capability, group: &str) -> bool {
    if row.products.is_empty() || row.version < FERMI {
        return false;
    }
    // As in PyTorch, a generation has no Tegra, and with `+Tegra` it has nothing else.
    if let Some(generation) = group.strip_suffix("+tegra") {
        return row.is_tegra && row.generation.eq_ignore_ascii_case(generation);
    }
    match group {
        "all" => row.version >= OLDEST_IN_ALL,
        "all-major" => {
            row.version == OLDEST_IN_ALL
                || (row.version > OLDEST_IN_ALL && row.version.is_multiple_of(10))
        }
        "kepler+tesla" => row.version == KEPLER_TESLA,
        _ => !row.is_tegra && row.generation.eq_ignore_ascii_case(group),
    }
}

/// Returns the GPUs of a processor, or of a generic target. Features may follow either.
fn amd_target(word: &str) -> Vec<Gpu> {
    let mut fields = word.split(':');
    let target = fields.next().unwrap_or_default();
    let features: Vec<&str> = fields.collect();
    if !features.iter().copied().all(is_amd_feature) {
        return Vec::new();
    }

    if amd::is_generic(target) {
        let rows = amd::PROCESSORS.iter();
        let covered = rows.filter(|row| row.generic == Some(target));
        return covered.map(|row| Gpu::amd(row.name, &features)).collect();
    }
    let is_later = amd::major_version(target).is_some_and(|it| LATER_AMD_VERSIONS.contains(&it));
    if amd::processor(target).is_some() || is_later {
        return vec![Gpu::amd(target, &features)];
    }
    Vec::new()
}

fn is_amd_feature(feature: &str) -> bool {
    matches!(feature.strip_suffix(['+', '-']), Some("xnack" | "sramecc"))
}
