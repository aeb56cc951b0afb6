//! Tar files. A compressed one is read once from start to end, and only its binaries are kept.

use std::cell::Cell;
use std::io::{self, BufRead, Read, Seek};

use ::tar::{Archive, EntryType, Header};
use fatbundle_format::plan::Plan;
use fatbundle_format::{Error, Name, Region, Result, limits};

use super::codec::{Codec, damaged, failure};
use super::listing::{Format, Job, Listing, codec_of, normal, within};
use super::packed_file::{Content, PackedFile};
use super::run::Run;
use super::sniff;
use crate::io::system;

pub const NAME: &str = "a tar file";
pub const FORMAT: Format = Format {
    compressible: true,
    matches,
    list,
};
pub const BLOCK: u64 = 512;
/// The tar crate holds long names and extended headers in memory.
const HEADER_BYTES: u64 = 4 << 20;

/// The oldest form has no signature, but all have a checksum.
fn matches(head: &[u8], _: bool) -> bool {
    let Some(mut header) = head
        .get(..BLOCK as usize)
        .map(|block| Header::from_byte_slice(block).clone())
    else {
        return false;
    };
    let Ok(stated) = header.cksum() else {
        return header.as_ustar().is_some() || header.as_gnu().is_some();
    };
    header.set_cksum();
    header.cksum().is_ok_and(|sum| sum == stated)
        || header.as_ustar().is_some()
        || header.as_gnu().is_some()
}

/// A stream that tells how far it has been read, and gives only so much for an entry's headers.
struct Tracked<'a, R> {
    input: R,
    state: &'a Tracking,
}

#[derive(Default)]
struct Tracking {
    position: Cell<u64>,
    limit: Cell<Option<u64>>,
}

impl Tracking {
    /// The next entry, once the one before has been read to its end.
    fn next<T>(&self, entries: &mut impl Iterator<Item = io::Result<T>>) -> Result<Option<T>> {
        self.limit.set(Some(HEADER_BYTES));
        let entry = entries.next().transpose().map_err(failure);
        self.limit.set(None);
        entry
    }
}

impl<R: Read> Read for Tracked<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        self.state.position.update(|position| position + len as u64);
        let too_long = || {
            io::Error::other(Error::refused(
                "an entry's headers are over the limit of 4 MiB",
            ))
        };
        let left = self
            .state
            .limit
            .get()
            .map(|left| left.checked_sub(len as u64).ok_or_else(too_long));
        self.state.limit.set(left.transpose()?);
        Ok(len)
    }
}

impl<R: Seek> Seek for Tracked<'_, R> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.input
            .seek(to)
            .inspect(|position| self.state.position.set(*position))
    }
}

pub fn list(job: &Job, data: &Region, listing: &mut Listing) -> Result<()> {
    listing.format = NAME;
    let (codec, state) = (codec_of(data)?, &Tracking::default());
    let mut run = Run::new(job, data, codec, listing);
    if codec == Codec::Stored {
        let mut archive = Archive::new(Tracked {
            input: data.reader(),
            state,
        });
        read(
            &mut run,
            archive.entries_with_seek().map_err(failure)?,
            state,
        )?;
        // Without the zeros at its end, a file that is cut between two entries would pass for whole.
        let end = data
            .skip(state.position.get().saturating_sub(BLOCK))
            .head(BLOCK)?;
        let is_ended = state.position.get().is_multiple_of(BLOCK) && end == [0; BLOCK as usize];
        return if is_ended {
            Ok(())
        } else {
            run.end(Err(super::codec::cut_short()))
        };
    }
    let input = io::BufReader::with_capacity(64 << 10, codec.stream(&job.context, data)?);
    let mut archive = Archive::new(Tracked { input, state });
    read(&mut run, archive.entries().map_err(failure)?, state)?;
    run.finish(archive.into_inner())
}

fn read<R: Read>(run: &mut Run, mut entries: ::tar::Entries<R>, state: &Tracking) -> Result<()> {
    loop {
        let mut entry = match state.next(&mut entries) {
            Ok(Some(entry)) => entry,
            other => return run.end(other.map(drop)),
        };
        let Extended {
            sparse,
            has_extended_size,
        } = Extended::of(&mut entry)?;
        let name = normal(
            &sparse
                .as_ref()
                .and_then(|sparse| sparse.name.clone())
                .unwrap_or(entry.path_bytes().into()),
        );
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let (size, offset) = (entry.size(), entry.raw_file_position());
        run.start(&name, target.len(), size)?;
        let is_folder = entry.path_bytes().ends_with(b"/");
        let made = match (entry.header().entry_type(), sparse) {
            (EntryType::Symlink, _) => Ok(PackedFile::link(system::path_from_bytes(&target))),
            (EntryType::Link, _) => {
                Ok(run
                    .listing
                    .get(normal(&target))
                    .cloned()
                    .unwrap_or(PackedFile::link(
                        std::path::Path::new("/").join(normal(&target)),
                    )))
            }
            (EntryType::GNUSparse, _) => run.keep(&mut entry, size),
            (EntryType::Regular | EntryType::Continuous, Some(sparse)) => run
                .keep(&mut entry, size)
                .and_then(|kept| sparse.expand(run.job, &kept)),
            (EntryType::Regular | EntryType::Continuous, None) if !is_folder => {
                let file = run.file(&mut entry, offset, size);
                file.map(|file| PackedFile {
                    place: file.place.filter(|_| !has_extended_size),
                    ..file
                })
            }
            (kind, _) => {
                run.listing
                    .folders
                    .extend((kind.is_dir() || is_folder).then_some(name));
                run.pass(&mut entry, size)?;
                continue;
            }
        };
        if !run.add(name, size, made)? {
            return Ok(());
        }
    }
}

/// A file with holes, as `bsdtar` and `tar --format=posix --sparse` write it.
struct Sparse {
    name: Option<Vec<u8>>,
    /// Only the form that has its map before the data states this.
    size: Option<u64>,
}

/// What an entry's extended header says, besides its names.
#[derive(Default)]
struct Extended {
    sparse: Option<Sparse>,
    has_extended_size: bool,
}

impl Extended {
    fn of<R: Read>(entry: &mut ::tar::Entry<R>) -> Result<Self> {
        let mut extended = Self::default();
        let is_file = entry.header().entry_type().is_file();
        let fields = if is_file {
            entry.pax_extensions().map_err(failure)?
        } else {
            None
        };
        for field in fields.into_iter().flatten().flatten() {
            extended.has_extended_size |= field.key_bytes() == b"size";
            let Some(key) = field.key_bytes().strip_prefix(b"GNU.sparse.") else {
                continue;
            };
            let sparse = extended.sparse.get_or_insert(Sparse {
                name: None,
                size: None,
            });
            match key {
                b"name" => sparse.name = Some(field.value_bytes().into()),
                b"realsize" => sparse.size = field.value().ok().and_then(|size| size.parse().ok()),
                _ => {}
            }
        }
        Ok(extended)
    }
}

impl Sparse {
    /// The map is lines of numbers: how many ranges, and the offset and length of each.
    fn expand(&self, job: &Job, kept: &PackedFile) -> Result<PackedFile> {
        let size = self.size.ok_or_else(|| {
            Error::unsupported("it is a sparse file in an old form, which is not read")
        })?;
        job.spent.unpack(size)?;
        let stored = kept.unpack(&job.context)?;
        let (mut map, mut map_len) = (io::BufReader::new(stored.reader()), 0);
        let mut number = || {
            let mut line = Vec::new();
            map_len += map
                .by_ref()
                .take(32)
                .read_until(b'\n', &mut line)
                .map_err(failure)? as u64;
            Name::from(line)
                .text()
                .trim_end()
                .parse::<u64>()
                .map_err(|_| damaged("its map of holes is corrupt"))
        };
        let count = number()?;
        within("the number of its holes", count, limits::ENTRIES)?;
        let ranges = (0..count)
            .map(|_| Ok((number()?, number()?)))
            .collect::<Result<Vec<_>>>()?;
        let (mut plan, mut rest) = (
            Plan::default(),
            stored.skip(map_len.next_multiple_of(BLOCK)),
        );
        for (offset, len) in ranges {
            if offset < plan.offset() || len > rest.len() || offset.saturating_add(len) > size {
                return Err(damaged("its map of holes is corrupt"));
            }
            plan.pad_to(offset);
            plan.copy(&rest.take(len));
            rest = rest.skip(len);
        }
        plan.pad_to(size);
        let data = plan.finish();
        let class = (job.classify)(&data.head(sniff::HEAD)?, size);
        Ok(PackedFile::new(size, class, Content::Ready(data)))
    }
}
