//! Makes the entry of a fatbin for a cubin or for PTX, with the header that NVIDIA's tools would write.

use zerocopy::{FromZeros, IntoBytes};

use super::entry_header::{
    ADAPTABLE, EntryHeader, FIXED_SIZE, HOSTS, KIND_CUBIN, KIND_PTX, LINUX, OBFUSCATED,
    ONE_ARCHITECTURE, ONE_FAMILY, STRING_ALIGNMENT, Span, WIDE_ADDRESSES, WholeHeader,
};
use super::storage::{USUAL_LEVEL, stored_with};
use crate::container::{Attributes, Image};
use crate::fields::Put;
use crate::gpu::{Gpu, Nvidia, Target};
use crate::host::Object;
use crate::image::{self, Kind, processor};
use crate::{Error, Region, Result};

/// The version of the layout of every header that we have seen.
const LAYOUT_VERSION: u16 = 0x101;

/// Returns an entry for a cubin (`sm_90`) or PTX (`compute_90`), without compression.
pub fn entry(target: &Target, data: Region) -> Result<Image> {
    let image = with_header(target, data, None)?;
    stored_with(&image, None, USUAL_LEVEL)
}

/// Returns `image` as an entry of the fatbin that holds `neighbours`: for their host, and compressed as its
/// like are there.
pub fn beside(image: &Image, neighbours: &[Image]) -> Result<Image> {
    let new = match EntryHeader::of(image) {
        Some(_) => image.clone(),
        None => entry(&image.target, image.data.clone())?,
    };
    let header = WholeHeader::required(&new)?;
    let mut fixed = header.fixed;

    let others: Vec<EntryHeader> = neighbours.iter().filter_map(EntryHeader::of).collect();
    let same_kind = others.iter().find(|other| other.kind == fixed.kind);
    let Some(model) = same_kind.or(others.first()) else {
        return stored_with(&new, fixed.method(), USUAL_LEVEL);
    };
    fixed.flags &= !HOSTS;
    fixed.flags |= model.flags.get() & HOSTS;
    let attributes = header.with_fixed(&fixed);
    stored_with(&new.with(attributes), model.method(), USUAL_LEVEL)
}

/// Returns the entry `old` with other bytes. Its name, its options for the JIT and its compression stay.
pub fn replaced(old: &Image, data: Region) -> Result<Image> {
    let header = WholeHeader::required(old)?;
    if !matches!(header.fixed.kind(), Kind::Ptx | Kind::Cubin) {
        let cause = format!(
            "the image for {} is in a form that only NVIDIA's tools write",
            old.target
        );
        return Err(Error::refused(cause).hint("build the fatbin again with nvcc"));
    }
    let new = with_header(&old.target, data, Some(header))?;
    stored_with(&new, header.fixed.method(), USUAL_LEVEL)
}

/// Returns `data` with a header that says all but how it is stored. What `data` does not tell comes from `old`.
fn with_header(target: &Target, data: Region, old: Option<WholeHeader>) -> Result<Image> {
    let kind = image::kind_of(&data)?;
    let gpu = gpu_for(target, kind)?;
    let mut header = NewHeader::new(gpu, old);
    if let Some(old) = old
        && !old.name().is_empty()
    {
        header.set_name(old.name());
    }
    if kind == Kind::Ptx {
        header.describe_ptx(&data, old.map_or(&[], WholeHeader::options))?;
    } else {
        header.describe_cubin(&data)?;
    }

    let id = header.fixed.target();
    Ok(Image::new(id, data).with(header.finish()))
}

/// Returns the GPU that `target` names, and fails unless an image of this kind can be for that target.
fn gpu_for(target: &Target, kind: Kind) -> Result<&Nvidia> {
    let wanted = if target.parts().processor.starts_with("compute_") {
        Kind::Ptx
    } else {
        Kind::Cubin
    };
    match &target.gpu {
        Some(Gpu::Nvidia(gpu)) if kind == wanted => Ok(gpu),
        _ => {
            let cause = format!("a CUDA fatbin cannot hold {} as {target}", kind.name());
            let hint = "it takes a cubin as sm_90 or the like, and PTX as compute_90";
            Err(Error::refused(cause).hint(hint))
        }
    }
}

/// A header while it is written.
struct NewHeader {
    fixed: EntryHeader,
    /// The name and the options.
    tail: Vec<u8>,
}

impl NewHeader {
    fn new(gpu: &Nvidia, old: Option<WholeHeader>) -> Self {
        let mut fixed = EntryHeader::new_zeroed();
        fixed.layout_version.set(LAYOUT_VERSION);
        fixed.architecture.set(gpu.version);
        fixed.flags.set(match old {
            Some(old) => old.fixed.flags.get() & !(OBFUSCATED | ADAPTABLE),
            None => WIDE_ADDRESSES | LINUX,
        });
        match gpu.suffix {
            Some('a') => fixed.flags |= ONE_ARCHITECTURE,
            Some('f') => fixed.flags |= ONE_FAMILY,
            _ => {}
        }
        Self {
            fixed,
            tail: Vec::new(),
        }
    }

    fn size(&self) -> u32 {
        (FIXED_SIZE + self.tail.len()) as u32
    }

    fn put_string(&mut self, text: &[u8]) {
        self.tail.c_string(text);
        self.tail.align(STRING_ALIGNMENT);
    }

    fn set_name(&mut self, name: &[u8]) {
        self.fixed.name = Span {
            offset: self.size().into(),
            size: (name.len() as u32).into(),
        };
        self.put_string(name);
    }

    /// Appends the span of so many bytes of options, which must follow it directly.
    fn announce_options(&mut self, len: usize) {
        self.fixed.options.set(self.size());
        let span = Span {
            offset: (self.size() + size_of::<Span>() as u32).into(),
            size: (len as u32).into(),
        };
        self.tail.raw(span.as_bytes());
    }

    fn describe_ptx(&mut self, ptx: &Region, options: &[u8]) -> Result<()> {
        // By this the driver knows whether it can compile the text.
        let (_, Some((major, minor))) = processor::of_ptx(ptx)? else {
            return Err(ptx.damaged(0, "the PTX states no version"));
        };
        self.fixed.kind.set(KIND_PTX);
        self.fixed.major.set(major);
        self.fixed.minor.set(minor);

        self.announce_options(options.len());
        self.put_string(options);
        Ok(())
    }

    fn describe_cubin(&mut self, data: &Region) -> Result<()> {
        let cubin = Object::parse_host(data)?;
        self.fixed.kind.set(KIND_CUBIN);
        self.fixed.major.set(1);
        self.fixed.minor.set(processor::abi_version(&cubin)?.into());
        if cubin.sections_starting_with(b".nv.merc.").next().is_none() {
            return Ok(());
        }

        self.fixed.flags |= ADAPTABLE;
        if let Some(attributes) = cubin.find_section_data(".nv.compat") {
            let options = attributes.read_all()?;
            self.announce_options(options.len());
            // In a cubin's entry, an empty string that the size leaves out comes first.
            self.tail.push(0);
            self.put_string(&options);
        }
        Ok(())
    }

    fn finish(mut self) -> Attributes {
        self.fixed.header_size.set(self.size());
        let header = [self.fixed.as_bytes(), &self.tail].concat();
        Attributes::Cuda { header }
    }
}
