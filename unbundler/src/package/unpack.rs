//! Takes bytes out of a stream that is being unpacked.

use std::io::{Read, Write};
use std::sync::mpsc;
use std::thread;

use fatbundle_format::{Region, Result};

use super::codec::Codec;
use super::faults::{cut_short, from_decoder};
use crate::Context;
use crate::io::spool::Spool;

/// Writing larger pieces to a file was measured to be slower, as they get memory that is not at hand.
const BUFFER_BYTES: u64 = 256 << 10;

/// From this size on, a file is worth a second thread.
const ASIDE_FROM: u64 = 8 << 20;

/// That thread and the one that unpacks hand each other so many buffers.
const ASIDE_BUFFERS: usize = 16;

/// What takes the bytes of a file, piece by piece.
pub type Visit<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

impl Codec {
    /// Returns all that `stored` unpacks to, in a form that can be read in any order.
    pub fn unpack(self, context: &Context, stored: &Region) -> Result<Region> {
        if self == Self::Stored {
            return Ok(stored.clone());
        }
        keep_all(&mut Spool::new(context), &mut self.stream(context, stored)?)
    }
}

/// Reads until `buffer` is full or the input ends, and returns how many bytes that gave.
pub fn fill(input: &mut dyn Read, buffer: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..]).map_err(from_decoder)? {
            0 => break,
            len => filled += len,
        }
    }
    Ok(filled)
}

/// Hands `visit` the next `most` bytes, or as many as there are, and returns their number.
pub fn pass_on(
    input: &mut dyn Read,
    most: u64,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<u64> {
    let mut input = input.take(most);
    let mut buffer = vec![0; most.min(BUFFER_BYTES) as usize];
    let mut done = 0;
    while let len @ 1.. = fill(&mut input, &mut buffer)? {
        visit(&buffer[..len])?;
        done += len as u64;
    }
    Ok(done)
}

/// Hands `visit` exactly `len` bytes. Where they are many, it works on a thread of its own.
pub fn pass_on_exactly(
    context: &Context,
    input: &mut dyn Read,
    len: u64,
    visit: Visit,
) -> Result<()> {
    let mut passed = None;
    if len >= ASIDE_FROM && context.threads() > 1 {
        passed = pass_on_aside(&mut input.take(len), visit);
    }
    if passed.unwrap_or_else(|| pass_on(input, len, visit))? != len {
        return Err(cut_short());
    }
    Ok(())
}

/// Returns the number of bytes in `input`, or `None` where the system starts no thread.
fn pass_on_aside(input: &mut dyn Read, visit: Visit) -> Option<Result<u64>> {
    thread::scope(|scope| {
        let (to_visitor, filled) = mpsc::channel::<Vec<u8>>();
        let (to_reader, emptied) = mpsc::channel();
        let visitor = thread::Builder::new().spawn_scoped(scope, move || {
            let mut done = 0;
            for buffer in filled {
                visit(&buffer)?;
                done += buffer.len() as u64;
                // At the end of the input, nobody waits for a buffer.
                let _ = to_reader.send(buffer);
            }
            Ok(done)
        });
        let visitor = visitor.ok()?;

        let fresh = std::iter::repeat_n(vec![0; BUFFER_BYTES as usize], ASIDE_BUFFERS);
        let read = fill_all(input, fresh.chain(emptied), to_visitor);
        let visited = visitor
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Some(read.and(visited))
    })
}

/// Fills the `buffers` and sends them, until the input ends or their receiver has failed.
fn fill_all(
    input: &mut dyn Read,
    buffers: impl Iterator<Item = Vec<u8>>,
    sender: mpsc::Sender<Vec<u8>>,
) -> Result<()> {
    for mut buffer in buffers {
        let len = fill(input, &mut buffer)?;
        buffer.truncate(len);
        if len == 0 || sender.send(buffer).is_err() {
            break;
        }
    }
    Ok(())
}

/// Reads exactly `len` bytes, and drops them.
pub fn skip(input: &mut dyn Read, len: u64) -> Result<()> {
    if pass_on(input, len, |_| Ok(()))? != len {
        return Err(cut_short());
    }
    Ok(())
}

/// Returns the next `len` bytes. The caller has held that number to a limit.
pub fn read_exactly(input: &mut dyn Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = input.take(len).read_to_end(&mut bytes);
    if read.map_err(from_decoder)? as u64 != len {
        return Err(cut_short());
    }
    Ok(bytes)
}

/// Keeps exactly `len` bytes in `spool`.
pub fn keep(spool: &mut Spool, input: &mut dyn Read, len: u64) -> Result<Region> {
    let data = keep_at_most(spool, input, len)?;
    if data.len() != len {
        return Err(cut_short());
    }
    Ok(data)
}

/// Keeps all that `input` gives in `spool`.
pub fn keep_all(spool: &mut Spool, input: &mut dyn Read) -> Result<Region> {
    keep_at_most(spool, input, u64::MAX)
}

fn keep_at_most(spool: &mut Spool, input: &mut dyn Read, most: u64) -> Result<Region> {
    spool.write_with(|output| {
        pass_on(input, most, |chunk| {
            output.write_all(chunk).map_err(from_decoder)
        })?;
        Ok(())
    })
}
