//! The images among which a runtime chooses.

use std::sync::OnceLock;

use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::gpu::nvidia::PtxVersion;
use fatbundle_format::gpu::{Arch, Gpu, Target};
use fatbundle_format::image::intel_targets::{self, IntelBinary};
use fatbundle_format::image::{intel_archive, processor};
use fatbundle_format::{Image, Kind, Location, Name, Result, limits, stream};

/// An image that is no container again.
///
/// Most entries are their own one leaf. A fatbin or bundle that is stored as one image has several.
pub struct Leaf {
    /// Where it lies.
    pub location: Location,
    /// The image itself.
    pub image: Image,
    /// Its instruction set.
    pub arch: Arch,
    /// The GPU that its container names, or else its own header.
    pub gpu: Option<Gpu>,
    /// Its kind. This is `None` where the target id says enough, and the image was not looked at.
    pub kind: Option<Kind>,
    /// The version of its PTX, where its container does not state that.
    pub ptx_version: Option<PtxVersion>,
    /// The targets of the images around it, by which it is selected too.
    outer: Vec<Target>,
    devices: OnceLock<Vec<ArchivedDevice>>,
    ptx_target: OnceLock<Option<Gpu>>,
    intel_binaries: OnceLock<Vec<IntelBinary>>,
}

/// The member for one device in an archive of Intel's.
pub struct ArchivedDevice {
    /// The member's name.
    pub member: Name,
    /// The target by which the user selects it.
    pub target: Target,
}

impl Leaf {
    /// Returns the leaves of `image`, which lies at `location`.
    pub fn all_of(location: Location, image: &Image) -> Result<Vec<Self>> {
        let mut leaves = Vec::with_capacity(1);
        collect(location, image, &[], &mut leaves)?;
        Ok(leaves)
    }

    /// Returns the leaf for a cubin or an AMD code object whose id says all about it.
    pub(super) fn of_machine_code(location: Location, image: &Image, kind: Kind) -> Self {
        let mut leaf = Self::by_id(location, image, &[]);
        leaf.kind = Some(kind);
        if kind == Kind::AmdCodeObject {
            leaf.arch = Arch::Amdgcn;
        }
        leaf
    }

    fn by_id(location: Location, image: &Image, outer: &[Target]) -> Self {
        Self {
            location,
            image: image.clone(),
            arch: image.target.arch,
            gpu: image.target.gpu.clone(),
            kind: EntryHeader::of(image).map(|header| header.kind()),
            ptx_version: None,
            outer: outer.to_vec(),
            devices: OnceLock::new(),
            ptx_target: OnceLock::new(),
            intel_binaries: OnceLock::new(),
        }
    }

    fn new(location: Location, image: &Image, outer: &[Target]) -> Result<Self> {
        let mut leaf = Self::by_id(location, image, outer);
        let id_says_enough = match leaf.arch {
            Arch::Nvptx | Arch::Other => leaf.kind.is_some(),
            Arch::Amdgcn => leaf.gpu.is_some(),
            _ => true,
        };
        if !id_says_enough {
            leaf.read_own_header()?;
        }
        Ok(leaf)
    }

    fn read_own_header(&mut self) -> Result<()> {
        let kind = self.image.kind()?;
        let own_gpu = match kind {
            Kind::Ptx => {
                let (gpu, version) = processor::of_ptx(&self.image.data)?;
                self.ptx_version = version;
                gpu
            }
            Kind::Cubin | Kind::AmdCodeObject => self.image.inspect()?.gpu,
            _ => None,
        };

        self.kind = Some(kind);
        if kind == Kind::AmdCodeObject {
            self.arch = Arch::Amdgcn;
        }
        if own_gpu.is_some() {
            self.gpu = own_gpu;
        }
        Ok(())
    }

    /// Returns the GPU in the `.target` line of its PTX, which may be stricter than [`Self::gpu`].
    pub fn ptx_target(&self) -> Option<&Gpu> {
        let target = self.ptx_target.get_or_init(|| {
            let header = processor::of_ptx(&self.image.data);
            stream::release(&self.image.data);
            header.ok()?.0
        });
        target.as_ref()
    }

    /// Returns the devices that it has a member for, if it is an archive of Intel's.
    ///
    /// One that cannot be read has none. Its fault shows when the image is parsed.
    pub fn devices(&self) -> &[ArchivedDevice] {
        self.devices.get_or_init(|| {
            if self.arch != Arch::IntelGpu {
                return Vec::new();
            }
            let devices = archived_devices(&self.image);
            stream::release(&self.image.data);
            devices.unwrap_or_default()
        })
    }

    /// Returns what it offers Intel's driver. That is nothing where it cannot be read.
    pub fn intel_binaries(&self) -> &[IntelBinary] {
        self.intel_binaries.get_or_init(|| {
            let data = stream::seekable(&self.image.data);
            let binaries = data.and_then(|data| intel_targets::binaries(&data));
            stream::release(&self.image.data);
            binaries.unwrap_or_default()
        })
    }

    /// Returns its own target, and those of the images around it.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.outer.iter().chain([&self.image.target])
    }

    /// Returns the shortest name of what it runs on, for messages.
    pub fn label(&self) -> String {
        match &self.gpu {
            // The id tells a cubin from PTX.
            Some(Gpu::Nvidia(_)) if self.image.target.gpu.is_some() => self.image.target.short(),
            Some(gpu) => gpu.to_string(),
            None => Name::from(self.image.target.short()).to_string(),
        }
    }

    /// Returns how many bytes it takes in its container.
    pub fn stored_size(&self) -> u64 {
        self.image.stored_size()
    }

    /// Returns whether it is in a form whose kernels cannot be read.
    pub fn is_undecoded(&self) -> bool {
        matches!(self.kind, Some(Kind::CudaLto | Kind::TileIr | Kind::Opaque))
    }
}

fn archived_devices(image: &Image) -> Result<Vec<ArchivedDevice>> {
    let mut devices = Vec::new();
    if image.kind()? != Kind::IntelGpuArchive {
        return Ok(devices);
    }
    for member in intel_archive::members(&image.data)? {
        if let Some(target) = intel_archive::target_of(&member.name) {
            devices.push(ArchivedDevice {
                member: member.name,
                target,
            });
        }
    }
    Ok(devices)
}

fn collect(
    location: Location,
    image: &Image,
    outer: &[Target],
    leaves: &mut Vec<Leaf>,
) -> Result<()> {
    let before = leaves.len();
    if outer.len() < limits::NESTING as usize && may_nest(image)? {
        let outer = [outer, std::slice::from_ref(&image.target)].concat();
        for (at_container, container) in image.nested()?.iter().enumerate() {
            for (at_image, inner) in container.images.iter().enumerate() {
                if !inner.is_host() {
                    let location = location.at(&[at_container, at_image]);
                    collect(location, inner, &outer, leaves)?;
                }
            }
        }
    }

    if leaves.len() == before {
        leaves.push(Leaf::new(location, image, outer)?);
    }
    Ok(())
}

/// An image whose id names a GPU stands for that GPU, whatever is inside it.
fn may_nest(image: &Image) -> Result<bool> {
    Ok(match image.target.arch {
        Arch::Nvptx | Arch::Amdgcn => image.target.gpu.is_none(),
        Arch::Other => image.kind()? == Kind::SyclBin,
        _ => false,
    })
}
