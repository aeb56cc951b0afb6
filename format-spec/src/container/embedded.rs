//! Cubins and AMD code objects that lie among a host's data without a container: as they are, or
//! each as one zstd frame. The host's own code picks one, and hands it to the driver.

use std::collections::HashSet;

use object::LittleEndian;
use object::elf::{FileHeader64, ProgramHeader64, SectionHeader64};

use super::{Candidate, Container, Format, Hidden, Image, compressed, embedded_intel};
use crate::bytes::HEAD_SIZE;
use crate::fields::padded;
use crate::gpu::{Arch, Gpu, Target};
use crate::image::{self, Kind, own_target};
use crate::stream::{self, frame};
use crate::{Error, ErrorKind, Region, Result, limits};

/// ELF's magic, the class for 64 bits, little-endian order, and version 1.
const ELF_START: &[u8] = b"\x7fELF\x02\x01\x01";
/// What it costs to find out that zstd's magic starts no frame.
const FALSE_FRAME_COST: u64 = 16 << 10;
/// What it costs to find out that a frame holds something else. A host may have many small ones.
const OTHER_FRAME_COST: u64 = 512;
/// From this compute capability on, a later GPU of a family runs `sm_100` but not `sm_100a`.
const FIRST_WITH_FAMILIES: u32 = 100;

impl Format {
    /// A cubin or an AMD code object among a host's data.
    pub const EMBEDDED: Self = Self {
        hidden: Some(Hidden {
            needle: ELF_START,
            decode: decode_plain,
        }),
        encode: encode_plain,
        ..Self::named("embedded")
    };

    /// Such an image as one zstd frame.
    pub const EMBEDDED_ZSTD: Self = Self {
        hidden: Some(Hidden {
            needle: frame::MAGIC,
            decode: decode_frame,
        }),
        encode: encode_frame,
        ..Self::named("embedded-zstd")
    };

    /// Returns whether its one image lies among a host's data without any container.
    pub fn is_embedded_image(self) -> bool {
        self.is_embedded_machine_code() || self == Self::EMBEDDED_INTEL
    }

    /// Returns whether that image is a cubin or an AMD code object.
    pub fn is_embedded_machine_code(self) -> bool {
        self == Self::EMBEDDED || self == Self::EMBEDDED_ZSTD
    }
}

/// Returns the kind of an image in one of the formats above, without decompressing it.
pub fn kind_of(target: &Target) -> Kind {
    if target.arch == Arch::Nvptx {
        Kind::Cubin
    } else {
        Kind::AmdCodeObject
    }
}

/// Returns the kind of the ELF file that starts with `head`, if it is for a GPU of NVIDIA or AMD.
fn gpu_kind(head: &[u8]) -> Option<Kind> {
    let kind = image::device_kind(head)?;
    (head.starts_with(ELF_START) && matches!(kind, Kind::Cubin | Kind::AmdCodeObject))
        .then_some(kind)
}

/// A compiler has headers without any section among its data, which it fills in for its output.
fn decode_plain(candidate: &Candidate) -> Result<Option<Container>> {
    let rest = candidate.rest();
    let head = rest.head(HEAD_SIZE)?;
    let zebin = image::device_kind(&head).filter(|kind| *kind == Kind::Zebin);
    let Some(kind) = gpu_kind(&head).or(zebin) else {
        return Ok(None);
    };
    candidate.budget.spend(size_of_tables(&head))?;
    let object = match image::elf::parse(&rest) {
        Ok(object) if object.sections.len() > 1 && object.extent() <= rest.len() => object,
        Err(fault) if fault.kind() == ErrorKind::Io => return Err(fault),
        _ => return Ok(None),
    };

    let data = rest.take(object.extent());
    if kind == Kind::Zebin {
        return Ok(Some(candidate.place(embedded_intel::of_zebin(data))));
    }
    let image = Image::new(own_target::of_elf(kind, &object)?, data.clone());
    let container = Container::new(Format::EMBEDDED, vec![image]).stored_in(data);
    Ok(Some(candidate.place(container)))
}

fn size_of_tables(head: &[u8]) -> u64 {
    let header: FileHeader64<LittleEndian> = padded(head);
    let sections = usize::from(header.e_shnum.get(LittleEndian));
    let segments = usize::from(header.e_phnum.get(LittleEndian));
    let size = sections * size_of::<SectionHeader64<LittleEndian>>()
        + segments * size_of::<ProgramHeader64<LittleEndian>>();
    size as u64
}

/// Returns the size of the ELF file that `data` starts with, going by its header, or `None` for other data.
pub(super) fn size_of_elf_file(data: &Region) -> Result<Option<u64>> {
    let head = data.head(HEAD_SIZE)?;
    if !head.starts_with(ELF_START) {
        return Ok(None);
    }
    Ok(Some(end_of_tables(&head).min(data.len())))
}

/// Returns where the later one of the two tables ends. Compilers write those last.
fn end_of_tables(head: &[u8]) -> u64 {
    let header: FileHeader64<LittleEndian> = padded(head);
    let sections = u64::from(header.e_shnum.get(LittleEndian));
    let segments = u64::from(header.e_phnum.get(LittleEndian));
    let sections_size = sections * size_of::<SectionHeader64<LittleEndian>>() as u64;
    let segments_size = segments * size_of::<ProgramHeader64<LittleEndian>>() as u64;
    let sections_end = sections_size.saturating_add(header.e_shoff.get(LittleEndian));
    let segments_end = segments_size.saturating_add(header.e_phoff.get(LittleEndian));
    sections_end.max(segments_end)
}

/// A frame that starts like device code is that, so any fault in it is an error.
fn decode_frame(candidate: &Candidate) -> Result<Option<Container>> {
    let Some(frame) = frame::Frame::at(candidate.rest()) else {
        return Ok(None);
    };
    let Some(head) = frame.head::<{ HEAD_SIZE as usize }>() else {
        candidate.budget.spend(FALSE_FRAME_COST)?;
        return Ok(None);
    };
    let Some(kind) = gpu_kind(&head) else {
        candidate.budget.spend(OTHER_FRAME_COST)?;
        return Ok(None);
    };

    let stored = frame.stored()?;
    let target = own_target::of_elf_header(kind, &head)?;
    let mut image = Image::new(target, frame::contents(&stored)?);
    image.stored = Some(stored.clone());
    let behind = candidate.rest().skip(stored.len());
    let is_continued =
        image.data.len() < end_of_tables(&head) && behind.starts_with(frame::MAGIC)?;

    let mut container = Container::new(Format::EMBEDDED_ZSTD, vec![image]).stored_in(stored);
    if is_continued {
        leave_undecoded(&mut container);
    }
    Ok(Some(candidate.place(container)))
}

/// Makes a frame that is not exactly one image into code that is neither read nor changed.
fn leave_undecoded(container: &mut Container) {
    container.format = Format::UNDECODED;
    for image in &mut container.images {
        if let Some(stored) = image.stored.take() {
            image.data = stored;
        }
    }
}

/// Returns whether the frame of `image` holds more than zeros behind its ELF file.
///
/// Only a frame that goes on behind the tables is decompressed.
fn has_trailer(image: &Image) -> Result<bool> {
    let frame = image.stored.clone().and_then(frame::Frame::at);
    let Some(head) = frame.and_then(|frame| frame.head::<{ HEAD_SIZE as usize }>()) else {
        return Ok(false);
    };
    if image.data.len() <= end_of_tables(&head) {
        return Ok(false);
    }

    let is_padding = stream::seekable(&image.data).and_then(|data| {
        let extent = image::elf::parse(&data)?.extent();
        data.skip(extent).is_all_zeros()
    });
    stream::release(&image.data);
    match is_padding {
        Ok(is_padding) => Ok(!is_padding),
        Err(fault) if fault.kind() == ErrorKind::Io => Err(fault),
        Err(_) => Ok(true),
    }
}

/// Returns the images that are each one zstd frame.
fn frames_in(containers: &mut [Container]) -> Vec<&mut Image> {
    let mut frames = Vec::new();
    for container in containers {
        if container.format == Format::EMBEDDED_ZSTD {
            frames.extend(&mut container.images);
        }
    }
    frames
}

/// Finishes the search of a file of `file_size` bytes, which has found these `containers`.
pub(super) fn settle(containers: &mut [Container], file_size: u64) -> Result<()> {
    let frames = frames_in(containers);
    let total = frames.iter().map(|image| image.data.len()).sum();
    let what = "the size of the contents of its zstd frames";
    limits::check(what, total, limits::unpacked_bytes(file_size))?;

    for container in containers.iter_mut() {
        if container.format == Format::EMBEDDED_ZSTD
            && let [image] = &container.images[..]
            && has_trailer(image)?
        {
            leave_undecoded(container);
        }
    }
    find_ties(frames_in(containers));
    Ok(())
}

/// Only the end of a cubin says whether it is tied to one GPU. So the smallest frames of each GPU
/// are decompressed, until one is not tied. That one shows which GPUs the library has code for.
fn find_ties(mut frames: Vec<&mut Image>) {
    frames.sort_by_key(|image| image.data.len());
    let mut untied = HashSet::new();
    for image in frames {
        let Some(Gpu::Nvidia(stated)) = image.target.gpu else {
            continue;
        };
        if stated.version < FIRST_WITH_FAMILIES
            || stated.suffix.is_some()
            || untied.contains(&stated)
        {
            continue;
        }
        // Damage is reported when the image is parsed.
        let own = stream::seekable(&image.data)
            .and_then(|data| own_target::of_elf(Kind::Cubin, &image::elf::parse(&data)?));
        stream::release(&image.data);
        match own {
            Ok(id) if image.target.id != id.as_str() => image.target = Target::new(id),
            _ => {
                untied.insert(stated);
            }
        }
    }
}

fn encode_plain(container: &Container) -> Result<Region> {
    match &container.images[..] {
        [] => remains(container),
        [image] => Ok(image.data.clone()),
        _ => Err(only_one_image()),
    }
}

fn encode_frame(container: &Container) -> Result<Region> {
    let image = match &container.images[..] {
        [] => return remains(container),
        [image] => image,
        _ => return Err(only_one_image()),
    };
    let new = match &image.stored {
        Some(stored) => stored.clone(),
        None => compressed::zstd_frame(&image.data)?,
    };
    match &container.origin {
        Some((_, old)) => frame::in_place_of(&new, old.end - old.start),
        None => Ok(new),
    }
}

fn only_one_image() -> Error {
    Error::refused("an image among a library's data has no container that could take another")
}

/// Returns what stands in the place of an image that was dropped: nothing, or an empty fatbin that
/// holds the note. No driver finds code in either.
fn remains(container: &Container) -> Result<Region> {
    let Some(note) = &container.options.note else {
        return Ok(Region::default());
    };
    let mut empty = Container::new(Format::CUDA_FATBIN, Vec::new());
    empty.options.note = Some(note.clone());
    (empty.format.encode)(&empty)
}
