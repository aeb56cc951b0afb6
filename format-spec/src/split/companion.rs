//! Writes a companion: an ELF file without code, whose sections hold the vendors' own containers.
//!
//! Every address in it equals its offset, and one segment covers all, so `strip` moves nothing.

use object::elf::*;
use object::write::elf::{FileHeader, FileHeaderLayout, SectionHeader};

use super::identity::{self, IDENTITY_OFFSET, Identity};
use super::index::{Packing, Piece};
use super::trailer::{self, ContentDigest, Trailer};
use crate::bytes::HEAD_SIZE;
use crate::container::cuda::filler;
use crate::container::{self, Container, Format, Image, bundle, cuda};
use crate::fields::{Put, cannot_lay_out};
use crate::host::elf::{Header, segment};
use crate::host::splice::Patches;
use crate::plan::{self, Plan};
use crate::{Region, Result};

const FATBIN_HEADER_SIZE: u64 = 16;
const WORD: u64 = 8;
const SMALLEST_PAGE: u64 = 4 << 10;
const LARGEST_PAGE: u64 = 64 << 10;

/// The part of one module that one companion holds.
pub struct Share<'a> {
    /// The module's kind of container.
    pub packing: &'a Packing,
    /// Whether each piece is to start a page.
    pub is_aligned: bool,
    /// The images of each piece. In a bundle, a piece has one.
    pub pieces: Vec<&'a [Image]>,
}

/// A companion that has been laid out.
pub struct Written {
    /// All of its bytes.
    pub data: Region,
    /// The number of bytes that are loaded from its start.
    pub loaded_size: u64,
    /// For each share, where its pieces lie. What only the caller knows of them is left at 0.
    pub pieces: Vec<Vec<Piece>>,
}

/// Returns the largest page of the systems that can load the host with this header.
pub fn page_size(host: &Header) -> u64 {
    if host.machine == EM_X86_64 {
        return SMALLEST_PAGE;
    }
    let stated = host.loads().map(|load| load.p_align).max().unwrap_or(0);
    stated
        .clamp(SMALLEST_PAGE, LARGEST_PAGE)
        .next_power_of_two()
}

/// Lays out the companion that holds these shares, for the host with this header.
pub fn write(host: &Header, identity: &Identity, shares: &[Share]) -> Result<Written> {
    let mut writer = Writer {
        plan: Plan::default(),
        page: page_size(host),
        sections: vec![SectionHeader::default()],
        names: vec![0],
        pieces: vec![Vec::new(); shares.len()],
        headers: Vec::new(),
    };
    writer.plan.pad_to(IDENTITY_OFFSET);
    writer.plan.bytes(&identity.encode());
    writer.end_section(identity::SECTION, IDENTITY_OFFSET, WORD);
    writer.add_fatbins(shares)?;
    writer.add_bundles(shares)?;
    writer.add_trailer();
    writer.finish(host)
}

impl Written {
    /// Returns the finished bytes: with another identity, whose names are the same, and with the
    /// digest that `digest_of` gives for the content.
    pub fn seal(
        &self,
        identity: &Identity,
        digest_of: impl Fn(&Region) -> Result<ContentDigest>,
    ) -> Result<Region> {
        let data = plan::patch(&self.data, IDENTITY_OFFSET, &identity.encode());
        let digest = digest_of(&Trailer::ending_at(&data, self.loaded_size)?.content)?;
        Ok(trailer::with_digest(&data, self.loaded_size, digest))
    }
}

/// Returns the images of the container at `offset` of a companion.
pub fn images_at(companion: &Region, offset: u64) -> Result<Vec<Image>> {
    let rest = companion.skip(offset);
    let Some(signature) = container::signature(&rest.head(HEAD_SIZE)?) else {
        return Err(rest.damaged(0, "no container lies where the host's index says"));
    };
    let mut images = (signature.decode)(&rest)?.images;
    images.retain(|image| !image.is_host());
    Ok(images)
}

/// The header of a fatbin, which is written once its end is known.
struct FatbinHeader {
    offset: u64,
    end: u64,
}

struct Writer {
    plan: Plan,
    page: u64,
    sections: Vec<SectionHeader>,
    names: Vec<u8>,
    pieces: Vec<Vec<Piece>>,
    headers: Vec<FatbinHeader>,
}

impl Writer {
    /// Makes a section of all that was added from `start` on, unless that is nothing.
    fn end_section(&mut self, name: &str, start: u64, sh_addralign: u64) {
        if self.plan.offset() <= start {
            return;
        }
        self.sections.push(SectionHeader {
            sh_name: self.names.c_string(name.as_bytes()) as u32,
            sh_type: SHT_PROGBITS,
            sh_flags: SHF_ALLOC,
            sh_addr: start,
            sh_offset: start,
            sh_size: self.plan.offset() - start,
            sh_addralign,
            ..SectionHeader::default()
        });
    }

    /// Leaves room for the header of a fatbin, and returns its offset.
    fn reserve_header(&mut self) -> u64 {
        let offset = self.plan.offset();
        self.plan.pad_to(offset + FATBIN_HEADER_SIZE);
        offset
    }

    /// The aligned modules are the entries of one large fatbin, with fillers between them. The
    /// header of each lies at the end of the filler before it.
    fn add_fatbins(&mut self, shares: &[Share]) -> Result<()> {
        let start = self.plan.offset().next_multiple_of(WORD);
        let mut aligned = Vec::new();
        for (position, share) in shares.iter().enumerate() {
            if *share.packing != Packing::Fatbin {
                continue;
            }
            if share.is_aligned {
                aligned.push(position);
            } else {
                self.plan.align(WORD);
                self.add_fatbin(position, share)?;
            }
        }

        if !aligned.is_empty() {
            self.plan.align(WORD);
            let offset = self.reserve_header();
            for position in aligned {
                filler::append(&mut self.plan, self.page, FATBIN_HEADER_SIZE)?;
                self.add_fatbin(position, &shares[position])?;
            }
            filler::append(&mut self.plan, self.page, 0)?;
            let end = self.plan.offset();
            self.headers.push(FatbinHeader { offset, end });
            self.note_padding(shares, end);
        }
        self.end_section(cuda::SECTION, start, WORD);
        Ok(())
    }

    fn add_fatbin(&mut self, position: usize, share: &Share) -> Result<()> {
        let container = self.reserve_header();
        for (number, images) in share.pieces.iter().enumerate() {
            if share.is_aligned && number > 0 {
                filler::append(&mut self.plan, self.page, 0)?;
            }
            let fatbin = Container::new(Format::CUDA_FATBIN, images.to_vec());
            let entries = (fatbin.format.encode)(&fatbin)?.skip(FATBIN_HEADER_SIZE);
            self.pieces[position].push(Piece {
                container,
                offset: self.plan.offset(),
                size: entries.len(),
                padded_size: entries.len(),
                image_count: images.len() as u32,
                ..Piece::default()
            });
            self.plan.copy(&entries);
        }

        self.headers.push(FatbinHeader {
            offset: container,
            end: self.plan.offset(),
        });
        Ok(())
    }

    /// Each aligned piece of a fatbin reaches to the next one with its filler, and the last to `end`.
    fn note_padding(&mut self, shares: &[Share], mut end: u64) {
        for (share, pieces) in shares.iter().zip(&mut self.pieces).rev() {
            if *share.packing != Packing::Fatbin || !share.is_aligned {
                continue;
            }
            for piece in pieces.iter_mut().rev() {
                piece.padded_size = end - piece.offset;
                end = piece.offset;
            }
        }
    }

    fn add_bundles(&mut self, shares: &[Share]) -> Result<()> {
        let mut start = None;
        for (position, share) in shares.iter().enumerate() {
            let Packing::Bundle { host_id } = share.packing else {
                continue;
            };
            let alignment = if share.is_aligned {
                self.page
            } else {
                bundle::PAGE
            };
            let mut images = vec![Image::new(host_id.clone(), Region::default())];
            images.extend(share.pieces.concat());
            let mut bundle = Container::new(Format::BUNDLE, images);
            bundle.options.alignment = Some(alignment);

            self.plan.align(alignment);
            start.get_or_insert(self.plan.offset());
            self.add_bundle(position, &bundle, alignment)?;
        }

        if let Some(start) = start {
            self.end_section(bundle::HIP_SECTION, start, bundle::PAGE);
        }
        Ok(())
    }

    fn add_bundle(&mut self, position: usize, bundle: &Container, alignment: u64) -> Result<()> {
        let container = self.plan.offset();
        let data = (bundle.format.encode)(bundle)?;
        for image in images_at(&data, 0)? {
            self.pieces[position].push(Piece {
                container,
                offset: container + (image.data.start() - data.start()),
                size: image.data.len(),
                padded_size: image.data.len().next_multiple_of(alignment),
                image_count: 1,
                id: image.target.id,
                ..Piece::default()
            });
        }
        self.plan.copy(&data);
        self.plan.align(alignment);
        Ok(())
    }

    /// The digest is filled in by [`Written::seal`].
    fn add_trailer(&mut self) {
        self.plan.align(WORD);
        let start = self.plan.offset();
        self.plan.bytes(&trailer::encode(ContentDigest::default()));
        self.end_section(trailer::SECTION, start, WORD);
    }

    fn finish(mut self, host: &Header) -> Result<Written> {
        let loaded_size = self.plan.offset();
        let sh_name = self.names.c_string(b".shstrtab") as u32;
        self.sections.push(SectionHeader {
            sh_name,
            sh_type: SHT_STRTAB,
            sh_offset: loaded_size,
            sh_size: self.names.len() as u64,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
        self.plan.bytes(&self.names);
        self.plan.align(WORD);

        let mut patches = Patches::default();
        patches.put(0, self.file_headers(host, loaded_size)?);
        for header in &self.headers {
            let mut bytes = cuda::USUAL_START.to_vec();
            bytes.u64(header.end - header.offset - FATBIN_HEADER_SIZE);
            patches.put(header.offset, bytes);
        }

        let mut section_table = Vec::new();
        for section in &self.sections {
            host.encoder.section_header(&mut section_table, section);
        }
        self.plan.bytes(&section_table);
        Ok(Written {
            data: patches.apply(&self.plan.finish()),
            loaded_size,
            pieces: self.pieces,
        })
    }

    /// Returns the file header and the segment table. The section table is what the plan gets next.
    fn file_headers(&self, host: &Header, loaded_size: u64) -> Result<Vec<u8>> {
        let file = FileHeader {
            e_type: ET_DYN,
            e_machine: host.machine,
            ..FileHeader::default()
        };
        let layout = FileHeaderLayout {
            e_phoff: host.encoder.file_header_size(),
            segment_num: 1,
            e_shoff: self.plan.offset(),
            section_num: self.sections.len() as u32,
            shstrtab_index: self.sections.len() as u32 - 1,
        };
        let mut bytes = Vec::new();
        let encoded = host.encoder.file_header(&mut bytes, &file, &layout);
        encoded.map_err(cannot_lay_out)?;

        let loaded = SectionHeader {
            sh_size: loaded_size,
            sh_addralign: self.page,
            ..SectionHeader::default()
        };
        let load = segment(PT_LOAD, PF_R, &loaded);
        host.encoder.program_header(&mut bytes, &load);
        Ok(bytes)
    }
}
