//! The GPUs of all makers that the tables know.

use fatbundle_format::gpu::{Gpu, amd, intel, nvidia};

/// The compute capability of the first Pascal GPUs, times ten.
const PASCAL: u32 = 60;

/// The compute capability of the oldest Tegra that is still in wide use, times ten.
const JETSON_ORIN: u32 = 87;

/// The first number in the IP version of Intel's first Xe GPUs.
const XE: u16 = 12;

/// A GPU with its generation and products.
pub struct Known {
    /// The GPU.
    pub gpu: Gpu,
    /// The name of its generation, such as `Ada`.
    pub generation: &'static str,
    /// Its best-known products, with `, ` between them.
    pub products: &'static str,
    /// Whether it is recent enough that people still build for it.
    is_current: bool,
}

impl From<&nvidia::Capability> for Known {
    fn from(row: &nvidia::Capability) -> Self {
        let oldest = if row.is_tegra { JETSON_ORIN } else { PASCAL };
        Self {
            gpu: Gpu::nvidia(row.version),
            generation: row.generation,
            products: row.products,
            is_current: row.version >= oldest,
        }
    }
}

impl From<&amd::Processor> for Known {
    fn from(row: &amd::Processor) -> Self {
        Self {
            gpu: Gpu::amd(row.name, &[]),
            generation: row.generation,
            products: row.products,
            is_current: !row.generation.starts_with("GCN"),
        }
    }
}

impl From<&intel::Chip> for Known {
    fn from(row: &intel::Chip) -> Self {
        Self {
            gpu: Gpu::Intel(row.device),
            generation: row.generation.name,
            products: row.products,
            is_current: row.device.architecture >= XE,
        }
    }
}

/// Returns the rows of all tables.
pub(super) fn all() -> Vec<Known> {
    let mut all = Vec::new();
    all.extend(nvidia::CAPABILITIES.iter().map(Known::from));
    all.extend(amd::PROCESSORS.iter().map(Known::from));
    all.extend(intel::CHIPS.iter().map(Known::from));
    all
}

/// Returns every GPU that the tables know.
pub fn all_known() -> Vec<Gpu> {
    all().into_iter().map(|known| known.gpu).collect()
}

/// Returns what the tables say about `gpu`, whatever its features are.
pub fn describe(gpu: &Gpu) -> Option<Known> {
    match gpu {
        Gpu::Nvidia(gpu) if gpu.suffix.is_some() => None,
        Gpu::Nvidia(gpu) => nvidia::capability(gpu.version).map(Known::from),
        Gpu::Amd(gpu) => amd::processor(&gpu.processor).map(Known::from),
        Gpu::Intel(device) => device.chip().map(Known::from),
    }
}

/// Returns the GPUs that people still use, and any other that `is_named` in the code at hand.
pub fn usual(is_named: impl Fn(&Gpu) -> bool) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for known in all() {
        if (known.is_current && !known.products.is_empty()) || is_named(&known.gpu) {
            gpus.push(known.gpu);
        }
    }
    gpus
}

/// Returns the name of `gpu` with two of its products, such as `sm_70 (V100, Titan V)`.
pub fn with_products(gpu: &Gpu) -> String {
    let products = describe(gpu).map_or("", |known| known.products);
    if products.is_empty() {
        return gpu.to_string();
    }
    let some: Vec<&str> = products.split(", ").take(2).collect();
    format!("{gpu} ({})", some.join(", "))
}
