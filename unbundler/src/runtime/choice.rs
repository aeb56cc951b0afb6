//! The images among which a runtime chooses for a GPU, as far as their headers tell.

use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::image::processor;
use fatbundle_format::target::nvidia::Release;
use fatbundle_format::target::{Arch, Gpu};
use fatbundle_format::{Image, Kind, Location, Name, Result};

#[derive(Clone)]
pub struct Candidate {
    pub location: Location,
    pub image: Image,
    pub arch: Arch,
    /// By its id, and else by its own header.
    pub gpu: Option<Gpu>,
    /// `None` where the id says enough, and the image was not looked at.
    pub kind: Option<Kind>,
    /// The least driver that loads it, where it is for CUDA.
    pub release: Release,
}

/// What a GPU gets from a module, as a position among its candidates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Native(usize),
    Jit(usize),
    Nothing,
    Unknown,
}

impl Choice {
    pub fn chosen(self) -> Option<usize> {
        if let Self::Native(position) | Self::Jit(position) = self {
            Some(position)
        } else {
            None
        }
    }
}

fn least_driver(entry: &EntryHeader, gpu: Option<&Gpu>) -> Release {
    let is_before_blackwell = matches!(gpu, Some(Gpu::Nvidia(code)) if code.version < 100);
    let form = match entry.kind() {
        Kind::Ptx => Release::for_ptx(entry.version()),
        Kind::Cubin if entry.version() >= (1, 8) && is_before_blackwell => {
            Release::WITH_CUBIN_ABI_8
        }
        _ => Release::default(),
    };
    if entry.is_zstd() {
        form.max(Release::WITH_ZSTD)
    } else {
        form
    }
}

impl Candidate {
    pub fn label(&self) -> String {
        match &self.gpu {
            Some(Gpu::Nvidia(_)) if self.image.target.gpu.is_some() => self.image.target.short(),
            Some(gpu) => gpu.to_string(),
            None => Name::from(self.image.target.short()).to_string(),
        }
    }

    pub fn new(location: Location, image: Image) -> Result<Self> {
        let (arch, gpu) = (image.target.arch, image.target.gpu.clone());
        let mut candidate = Self {
            location,
            arch,
            gpu,
            kind: None,
            release: Release::default(),
            image,
        };
        let image = &candidate.image;
        if let Some(entry) = EntryHeader::of(image) {
            (candidate.kind, candidate.release) = (
                Some(entry.kind()),
                least_driver(&entry, candidate.gpu.as_ref()),
            );
        } else if arch == Arch::Nvptx
            || arch == Arch::Other
            || (arch == Arch::Amdgcn && candidate.gpu.is_none())
        {
            let kind = image.kind()?;
            let (own, isa) = match kind {
                Kind::Ptx => processor::of_ptx(&image.data)?,
                Kind::Cubin | Kind::AmdCodeObject => (image.inspect()?.gpu, None),
                _ => (None, None),
            };
            candidate.arch = if kind == Kind::AmdCodeObject {
                Arch::Amdgcn
            } else {
                arch
            };
            (candidate.kind, candidate.gpu) = (Some(kind), own.or(candidate.gpu));
            candidate.release = isa.map(Release::for_ptx).unwrap_or_default();
        }
        Ok(candidate)
    }

    pub fn is_for_vendor_of(&self, gpu: &Gpu) -> bool {
        let is_amd = self.arch == Arch::Amdgcn || self.is_amd_spirv();
        match gpu {
            Gpu::Nvidia(_) => self.arch == Arch::Nvptx,
            Gpu::Amd(_) => is_amd,
            Gpu::Intel(_) => !is_amd && [Arch::Spirv, Arch::IntelGpu].contains(&self.arch),
        }
    }

    pub fn is_amd_spirv(&self) -> bool {
        self.gpu.is_none() && self.image.target.parts().processor == "amdgcnspirv"
    }

    /// Whether a driver could compile it for GPUs yet to come.
    pub fn is_portable(&self) -> bool {
        let is_tied = matches!(&self.gpu, Some(Gpu::Nvidia(code)) if code.suffix == Some('a'));
        (self.kind == Some(Kind::Ptx) && !is_tied)
            || self.arch == Arch::Spirv
            || self.is_amd_spirv()
    }
}
