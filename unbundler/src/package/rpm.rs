//! RPM packages: a lead, two headers, and the files as a compressed cpio stream.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use fatbundle_format::{Error, Region, Result};
use zerocopy::FromBytes;
use zerocopy::big_endian::U32;

use super::codec::{cut_short, damaged};
use super::listing::{Format, Job, Listing, codec_of, normal};
use super::packed_file::{PackedFile, pass};
use super::run::Run;
use super::unpack::fill;
use crate::io::system;

pub const FORMAT: Format = Format {
    compressible: false,
    matches,
    list,
};

const LEAD: u64 = 96;
const INDEX_ENTRY: u64 = 16;
const LONGEST_NAME: u64 = 1 << 16;
const TYPE_BITS: u64 = 0o170000;
const REGULAR: u64 = 0o100000;
const SYMBOLIC_LINK: u64 = 0o120000;

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    entries: U32,
    data_len: U32,
}

/// A number as eight hexadecimal digits.
type Hex = [u8; 8];

/// What follows the signature of a cpio entry.
#[derive(FromBytes)]
#[repr(C)]
struct CpioHeader {
    inode: Hex,
    mode: Hex,
    _owner: [Hex; 2],
    links: Hex,
    _modified: Hex,
    size: Hex,
    _devices: [Hex; 4],
    name_len: Hex,
    _checksum: Hex,
}

fn matches(head: &[u8], _: bool) -> bool {
    head.starts_with(b"\xed\xab\xee\xdb")
}

fn header_len(data: &Region, offset: u64) -> Result<u64> {
    let header: Header = data.record(offset, "the RPM header")?;
    if !header.magic.starts_with(b"\x8e\xad\xe8") {
        return Err(data.damaged(offset, "an RPM header should start here"));
    }
    Ok(size_of::<Header>() as u64
        + u64::from(header.entries.get()) * INDEX_ENTRY
        + u64::from(header.data_len.get()))
}

fn number(digits: Hex) -> Result<u64> {
    let number = str::from_utf8(&digits)
        .ok()
        .and_then(|digits| u64::from_str_radix(digits, 16).ok());
    number.ok_or_else(|| damaged("a file's header is corrupt"))
}

struct Cpio<R> {
    input: R,
    offset: u64,
}

impl<R: Read> Cpio<R> {
    fn bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(LONGEST_NAME) as usize];
        self.offset += len;
        if fill(&mut self.input, &mut bytes)? as u64 == len {
            Ok(bytes)
        } else {
            Err(cut_short())
        }
    }

    fn align(&mut self) -> Result<()> {
        self.bytes(self.offset.next_multiple_of(4) - self.offset)
            .map(drop)
    }

    fn next(&mut self) -> Result<Option<(CpioHeader, PathBuf)>> {
        self.align()?;
        match &self.bytes(6)?[..] {
            b"070701" | b"070702" => {}
            b"07070X" => {
                let cause =
                    "the files are in the form of RPM 6 and of files over 4 GiB, which is not read";
                return Err(Error::unsupported(cause).hint("convert the package with rpm2archive"));
            }
            _ => return Err(damaged("a file's header is corrupt")),
        }
        let header = CpioHeader::read_from_bytes(&self.bytes(size_of::<CpioHeader>() as u64)?)
            .map_err(|_| cut_short())?;
        let name = self.bytes(number(header.name_len)?)?;
        self.align()?;
        let name = name.strip_suffix(b"\0").unwrap_or(&name);
        Ok((name != b"TRAILER!!!").then(|| (header, normal(name))))
    }
}

fn list(job: &Job, data: &Region, listing: &mut Listing) -> Result<()> {
    listing.format = "an RPM package";
    let main_header = (LEAD + header_len(data, LEAD)?).next_multiple_of(8);
    let payload = data.skip(main_header + header_len(data, main_header)?);
    let codec = codec_of(&payload)?;
    let mut cpio = Cpio {
        input: BufReader::new(codec.stream(&job.context, &payload)?),
        offset: 0,
    };
    let mut run = Run::new(job, &payload, codec, listing);
    // Of the names of one file, only the last comes with the data.
    let mut waiting: HashMap<Hex, Vec<PathBuf>> = HashMap::new();
    loop {
        let (header, name) = match cpio.next() {
            Ok(Some(next)) => next,
            other => {
                return run
                    .end(other.map(drop))
                    .and_then(|()| run.finish(cpio.input));
            }
        };
        let (size, kind) = (number(header.size)?, number(header.mode)? & TYPE_BITS);
        run.start(
            &name,
            if kind == SYMBOLIC_LINK {
                size as usize
            } else {
                0
            },
            size,
        )?;
        let made = if kind == SYMBOLIC_LINK {
            cpio.bytes(size)
                .map(|target| PackedFile::link(system::path_from_bytes(&target)))
        } else {
            let mut input = cpio.input.by_ref().take(size);
            let made = run.file(&mut input, cpio.offset, size);
            cpio.offset += size;
            let unread = input.limit();
            made.and_then(|entry| pass(&mut input, unread).map(|()| entry))
        };
        if kind == REGULAR && number(header.links)? > 1 {
            let names = waiting.entry(header.inode).or_default();
            match made.as_ref().ok().filter(|_| size > 0) {
                Some(entry) => run
                    .listing
                    .entries
                    .extend(names.drain(..).map(|name| (name, entry.clone()))),
                None => names.push(name.clone()),
            }
        }
        if (made.is_err() || [REGULAR, SYMBOLIC_LINK].contains(&kind))
            && !run.add(name, size, made)?
        {
            return Ok(());
        }
    }
}
