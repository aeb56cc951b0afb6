//! Writes a region out. Long ranges of files are copied by the kernel, and all else goes through
//! one buffer.

use std::fs::File;
use std::io::{self, Seek, Write};

use fatbundle_format::{Error, Region, Result, plan, stream};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::input::DiskFile;
use fatbundle_unbundler::io::system::{self, WriterAt};

const BUFFER_BYTES: u64 = 256 << 10;

/// Shorter ranges are cheaper to gather into one write, unless they are a whole output.
const KERNEL_COPY_FROM: u64 = 128 << 10;

/// From this length on, zeros are not written, so that they take no room on disk.
const SPARSE_FROM: u64 = 16 << 10;

/// How much is copied between two looks at the signals.
const KERNEL_COPY_STEP: u64 = 16 << 20;

/// How much of a file one thread takes at a time.
const SHARE: u64 = 2 << 20;

/// Writes regions, and checks the compressed streams that they draw on.
pub(super) struct Copier {
    context: Context,
    buffer: Vec<u8>,
    filled: usize,
    /// Its hash is checked when the reading moves on, since further files may still draw on it.
    open_stream: Option<Region>,
}

impl Copier {
    pub(super) fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            buffer: Vec::new(),
            filled: 0,
            open_stream: None,
        }
    }

    /// Checks the hash of the stream that was last read from.
    pub(super) fn check_stream(&mut self) -> Result<()> {
        match self.open_stream.take() {
            Some(region) => stream::verify(&region),
            None => Ok(()),
        }
    }

    pub(super) fn write_file(&mut self, data: &Region, file: &File) -> Result<()> {
        if data.len() < 4 * SHARE || !plan::pieces(data).iter().all(goes_through_buffer) {
            return self.write(data, &mut &*file, Some(file));
        }

        // This is a library of many small members. While one thread writes, another opens and reads.
        let starts: Vec<u64> = (0..data.len()).step_by(SHARE as usize).collect();
        let results = self.context.map(&starts, |&offset| {
            let share = data.skip(offset).take(SHARE);
            Self::new(&self.context).write(&share, &mut WriterAt { file, offset }, None)
        });
        results.into_iter().collect()
    }

    pub(super) fn write_stream(&mut self, data: &Region, output: &mut impl Write) -> Result<()> {
        self.write(data, output, None)?;
        output.flush().map_err(|error| Error::io("write", &error))
    }

    /// `file` is what `output` writes to, where the kernel may append to that.
    fn write(&mut self, data: &Region, output: &mut impl Write, file: Option<&File>) -> Result<()> {
        self.context.expect(data.len());
        self.filled = 0;
        let room = data.len().min(BUFFER_BYTES) as usize;

        for mut piece in plan::pieces(data) {
            self.follow_stream(&piece)?;
            if is_left_unwritten(&piece)
                && let Some(file) = file
            {
                self.flush(output)?;
                append_zeros(file, piece.len()).map_err(|error| Error::io("write", &error))?;
                self.context.advance(piece.len())?;
                continue;
            }
            if piece.len() >= KERNEL_COPY_FROM.min(data.len())
                && let Some(input) = piece.source::<DiskFile>()
                && let Some(file) = file
            {
                self.flush(output)?;
                // Whatever stops the kernel, the buffer either gets past it or reports it.
                let copied = input.with_file(|from| self.copy_in_kernel(from, &piece, file))?;
                piece = piece.skip(copied);
            }
            if !piece.is_empty() && self.buffer.len() < room {
                self.buffer.resize(room, 0);
            }
            self.copy_through_buffer(piece, output)?;
        }
        self.flush(output)
    }

    fn follow_stream(&mut self, piece: &Region) -> Result<()> {
        let is_open = self
            .open_stream
            .as_ref()
            .is_some_and(|it| it.same_source(piece));
        if stream::is_compressed(piece) && !is_open {
            self.check_stream()?;
            self.open_stream = Some(piece.clone());
        }
        Ok(())
    }

    /// Returns how many bytes of `piece` the kernel has copied.
    fn copy_in_kernel(&self, from: &File, piece: &Region, to: &File) -> Result<u64> {
        let mut done = 0;
        while done < piece.len() {
            let step = (piece.len() - done).min(KERNEL_COPY_STEP) as usize;
            let copied = system::copy_range(from, piece.start() + done, to, step) as u64;
            self.context.advance(copied)?;
            if copied == 0 {
                break;
            }
            done += copied;
        }
        Ok(done)
    }

    fn copy_through_buffer(&mut self, mut piece: Region, output: &mut impl Write) -> Result<()> {
        while !piece.is_empty() {
            let room = &mut self.buffer[self.filled..];
            let len = piece.len().min(room.len() as u64);
            piece.read_into(0, &mut room[..len as usize], "the data")?;
            piece = piece.skip(len);
            self.filled += len as usize;
            if self.filled == self.buffer.len() {
                self.flush(output)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, output: &mut impl Write) -> Result<()> {
        let len = std::mem::take(&mut self.filled);
        let written = output.write_all(&self.buffer[..len]);
        written.map_err(|error| Error::io("write", &error))?;
        self.context.advance(len as u64)
    }
}

/// Returns whether `data` becomes a sparse file, where the file system has those.
pub(super) fn is_sparse(data: &Region) -> bool {
    plan::pieces(data).iter().any(is_left_unwritten)
}

fn is_left_unwritten(piece: &Region) -> bool {
    piece.len() >= SPARSE_FROM && plan::is_padding(piece)
}

fn append_zeros(mut file: &File, count: u64) -> io::Result<()> {
    let end = file.stream_position()? + count;
    file.set_len(end)?;
    file.seek(io::SeekFrom::Start(end))?;
    Ok(())
}

/// Returns whether nothing is faster for `piece` than a buffer, and any thread can read it.
fn goes_through_buffer(piece: &Region) -> bool {
    let has_faster_way = piece.source::<DiskFile>().is_some() || plan::is_padding(piece);
    let is_long = piece.len() >= KERNEL_COPY_FROM;
    if is_long && has_faster_way {
        return false;
    }
    !stream::is_compressed(piece)
}
