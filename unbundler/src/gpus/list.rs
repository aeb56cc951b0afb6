//! The GPUs that a user names.

use fatbundle_format::gpu::Gpu;

/// The GPUs that a user names, each once and in their order.
#[derive(Clone, Default)]
pub struct GpuList {
    /// All of them.
    pub gpus: Vec<Gpu>,
    /// Those for which PTX is asked too, as by `9.0+PTX`, so that later GPUs run.
    pub with_ptx: Vec<Gpu>,
}

impl GpuList {
    /// Returns whether it names no GPU.
    pub fn is_empty(&self) -> bool {
        self.gpus.is_empty()
    }

    pub(super) fn add(&mut self, gpu: Gpu, asks_for_ptx: bool) {
        if asks_for_ptx && !self.with_ptx.contains(&gpu) {
            self.with_ptx.push(gpu.clone());
        }
        if !self.gpus.contains(&gpu) {
            self.gpus.push(gpu);
        }
    }
}
