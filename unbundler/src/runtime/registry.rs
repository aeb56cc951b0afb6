//! All runtimes. A new one is a line in `RUNTIMES`.

use fatbundle_format::gpu::{Gpu, Model};

use super::{GpuRules, Runtime, cuda, gfx, hip, mic, openmp, sycl};
use crate::model::Unit;

/// Every runtime, in the order in which their findings are listed.
pub const RUNTIMES: &[&dyn Runtime] = &[
    &sycl::Sycl,
    &openmp::OpenMp,
    &cuda::Cuda,
    &hip::Hip,
    &mic::Mic,
    &gfx::Gfx,
];

/// For an image whose id names no model, only the common rules hold.
struct Unnamed;

impl Runtime for Unnamed {
    fn model(&self) -> Model {
        Model::None
    }
}

/// Returns the runtime of a programming model.
pub fn of(model: Model) -> &'static dyn Runtime {
    let own = RUNTIMES.iter().find(|runtime| runtime.model() == model);
    own.copied().unwrap_or(&Unnamed)
}

/// Returns the rules by which the driver of `gpu` chooses an image for it.
pub fn rules_for(gpu: &Gpu) -> Box<dyn GpuRules> {
    match gpu {
        Gpu::Nvidia(gpu) => Box::new(cuda::gpus::NvidiaGpu(*gpu)),
        Gpu::Amd(gpu) => Box::new(hip::gpus::AmdGpu(gpu.clone())),
        Gpu::Intel(gpu) => Box::new(sycl::gpus::IntelGpu(*gpu)),
    }
}

/// Returns whether the host code of `unit` has kernels or variables to register, and so must go
/// into the same link as its device code.
pub fn awaits_link(unit: &Unit) -> bool {
    RUNTIMES.iter().any(|runtime| runtime.awaits_link(unit))
}
