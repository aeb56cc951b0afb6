//! Carries out a plan: long ranges of files are copied by the kernel, and all else goes through one buffer.

use std::fs::File;
use std::io::{Seek, Write};

use fatbundle_format::container::{Compression, compressed};
use fatbundle_format::{Error, Region, Result, plan, stream};

use super::input::InputFile;
use super::system::{self, WriterAt};
use crate::Context;

const BUFFER: usize = 256 << 10;
/// Shorter ranges are cheaper to gather into one write.
const KERNEL_COPY_FROM: u64 = 128 << 10;
/// How much is copied between two looks at the signals.
const KERNEL_COPY_STEP: u64 = 16 << 20;

/// How much of a file one thread takes at a time.
const SHARE: u64 = 2 << 20;

pub(super) struct Executor {
    context: Context,
    buffer: Vec<u8>,
    filled: usize,
    /// Its hash is checked when the reading moves on, since further files may still draw on it.
    open_stream: Option<Region>,
}

pub(super) fn compress(
    context: &Context,
    raw: &Region,
    compression: Compression,
    output: &mut (impl Write + Seek),
) -> Result<()> {
    context.expect(raw.len());
    compressed::encode(raw, compression, output, context.threads(), &|bytes| {
        context.advance(bytes)
    })
}

impl Executor {
    pub(super) fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            buffer: Vec::new(),
            filled: 0,
            open_stream: None,
        }
    }

    pub(super) fn check_stream(&mut self) -> Result<()> {
        self.open_stream
            .take()
            .map_or(Ok(()), |region| stream::verify(&region))
    }

    pub(super) fn write_file(&mut self, data: &Region, file: &File) -> Result<()> {
        let is_short =
            |piece: &Region| piece.len() < KERNEL_COPY_FROM && !stream::is_compressed(piece);
        if data.len() < 4 * SHARE || !plan::pieces(data).iter().all(is_short) {
            return self.write(data, &mut &*file, Some(file));
        }
        // A library of many small members: while one thread writes, the other opens and reads.
        let starts: Vec<u64> = (0..data.len()).step_by(SHARE as usize).collect();
        let write_share = |&offset: &u64| {
            Self::new(&self.context).write(
                &data.skip(offset).take(SHARE),
                &mut WriterAt { file, offset },
                None,
            )
        };
        self.context.map(&starts, write_share).into_iter().collect()
    }

    pub(super) fn write_stream(&mut self, data: &Region, output: &mut impl Write) -> Result<()> {
        self.write(data, output, None)?;
        output.flush().map_err(|error| Error::io("write", &error))
    }

    fn write(&mut self, data: &Region, output: &mut impl Write, file: Option<&File>) -> Result<()> {
        self.context.expect(data.len());
        self.filled = 0;
        self.buffer.resize(
            self.buffer
                .len()
                .max(data.len().min(BUFFER as u64) as usize),
            0,
        );
        for mut piece in plan::pieces(data) {
            if stream::is_compressed(&piece)
                && !self
                    .open_stream
                    .as_ref()
                    .is_some_and(|open| open.same_source(&piece))
            {
                self.check_stream()?;
                self.open_stream = Some(piece.clone());
            }
            if let (Some(input), Some(file), true) = (
                piece.source::<InputFile>(),
                file,
                piece.len() >= KERNEL_COPY_FROM,
            ) {
                self.flush(output)?;
                // Whatever stops the kernel, the plain path below either gets past it or reports it.
                piece = piece.skip(
                    input.with_file(|from| copy_in_kernel(&self.context, from, &piece, file))?,
                );
            }
            while !piece.is_empty() {
                let len = piece.len().min((self.buffer.len() - self.filled) as u64);
                piece.read_into(
                    0,
                    &mut self.buffer[self.filled..][..len as usize],
                    "the data",
                )?;
                (piece, self.filled) = (piece.skip(len), self.filled + len as usize);
                if self.filled == self.buffer.len() {
                    self.flush(output)?;
                }
            }
        }
        self.flush(output)
    }

    fn flush(&mut self, output: &mut impl Write) -> Result<()> {
        let len = std::mem::take(&mut self.filled);
        output
            .write_all(&self.buffer[..len])
            .map_err(|error| Error::io("write", &error))?;
        self.context.advance(len as u64)
    }
}

fn copy_in_kernel(context: &Context, from: &File, piece: &Region, to: &File) -> Result<u64> {
    let mut done = 0;
    while done < piece.len() {
        let step = (piece.len() - done).min(KERNEL_COPY_STEP) as usize;
        let copied = system::copy_range(from, piece.start() + done, to, step) as u64;
        context.advance(copied)?;
        if copied == 0 {
            break;
        }
        done += copied;
    }
    Ok(done)
}
