//! The compressions of packages, as streams.

use std::io::{self, BufRead, BufReader, Read};

use fatbundle_format::{Error, ErrorKind, Region, Result};
use liblzma::stream::{CONCATENATED, MtStreamBuilder, Stream};

use super::sniff;
use crate::Context;

/// The largest window of a stream. `zstd --long=27` and `xz -9` stay below it.
const WINDOW_LOG: u32 = 30;
/// What xz may take to work on several blocks at once.
const THREADS_MEMORY: u64 = 160 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Stored,
    Deflate,
    Gzip,
    Bzip2,
    Xz,
    /// The format before xz.
    Lzma,
    Zstd,
}

impl Codec {
    /// Of the stream that starts with `head`.
    pub fn of(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            [
                0x5d,
                0,
                0,
                _,
                _,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                ..,
            ] => Self::Lzma,
            // `pzstd` starts with a frame to skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => Self::Stored,
        }
    }

    pub fn decoder<'a>(
        self,
        input: impl BufRead + 'a,
        threads: usize,
    ) -> io::Result<Box<dyn Read + 'a>> {
        let xz = |input, stream| Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream));
        Ok(match self {
            Self::Stored => Box::new(input),
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(input)),
            Self::Gzip => Box::new(GzipMembers(Some(flate2::bufread::GzDecoder::new(input)))),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz if threads > 1 => Box::new(XzStreams {
                decoder: Some(xz(input, xz_threads(threads)?)),
                threads,
            }),
            Self::Xz => xz(
                input,
                Stream::new_stream_decoder(1 << WINDOW_LOG, CONCATENATED)?,
            ),
            Self::Lzma => xz(input, Stream::new_lzma_decoder(1 << WINDOW_LOG)?),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    /// All that `stored` unpacks to. Reading it shows as progress, and can be cancelled.
    pub fn stream(self, context: &Context, stored: &Region) -> Result<Box<dyn Read>> {
        context.expect(stored.len());
        let input = Counted {
            context: context.clone(),
            rest: stored.clone(),
        };
        let threads = if stored.len() > 1 << 20 {
            context.threads()
        } else {
            1
        };
        self.decoder(
            BufReader::with_capacity(stored.len().min(256 << 10) as usize, input),
            threads,
        )
        .map_err(failure)
    }

    /// The first bytes that `stored` unpacks to.
    pub fn head(self, stored: &Region) -> Result<Vec<u8>> {
        let (input, mut head) = (
            BufReader::with_capacity(2048, stored.reader()),
            Vec::with_capacity(sniff::HEAD as usize),
        );
        let read = self
            .decoder(input, 1)
            .and_then(|decoder| decoder.take(sniff::HEAD).read_to_end(&mut head));
        read.map(|_| head).map_err(failure)
    }
}

fn xz_threads(threads: usize) -> io::Result<Stream> {
    let mut builder = MtStreamBuilder::new();
    Ok(builder
        .threads(threads as u32)
        .memlimit_threading(THREADS_MEMORY)
        .memlimit_stop(1 << WINDOW_LOG)
        .decoder()?)
}

/// Passes the zeros that pad a stream, and says whether another follows.
fn has_more(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}

/// `bsdtar` pads what it writes to a pipe, which flate2's reader of several members takes for damage.
struct GzipMembers<R>(Option<flate2::bufread::GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            match member.read(buffer)? {
                0 if has_more(member.get_mut())? => {
                    self.0 = self
                        .0
                        .take()
                        .map(|done| flate2::bufread::GzDecoder::new(done.into_inner()))
                }
                0 => self.0 = None,
                len => return Ok(len),
            }
        }
        Ok(0)
    }
}

/// The decoder with threads stops behind the first of several streams.
struct XzStreams<R> {
    decoder: Option<Box<liblzma::bufread::XzDecoder<R>>>,
    threads: usize,
}

impl<R: BufRead> Read for XzStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = self.decoder.as_mut().filter(|_| !buffer.is_empty()) {
            match decoder.read(buffer)? {
                0 if has_more(decoder.get_mut())? => {
                    let stream = xz_threads(self.threads)?;
                    let next = |done: Box<liblzma::bufread::XzDecoder<R>>| {
                        liblzma::bufread::XzDecoder::new_stream(done.into_inner(), stream)
                    };
                    self.decoder = self.decoder.take().map(next).map(Box::new);
                }
                0 => self.decoder = None,
                len => return Ok(len),
            }
        }
        Ok(0)
    }
}

struct Counted {
    context: Context,
    rest: Region,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.rest.len().min(buffer.len() as u64);
        let read = self
            .rest
            .read_into(0, &mut buffer[..len as usize], "the data");
        self.rest = self.rest.skip(len);
        read.and(self.context.advance(len))
            .map(|()| len as usize)
            .map_err(io::Error::other)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let _ = self.context.advance(self.rest.len());
    }
}

pub fn damaged(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Damaged, cause)
}

pub fn cut_short() -> Error {
    damaged("the package is cut short here")
}

/// Our own errors travel through the decoders inside `io::Error`.
pub fn failure(error: io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(|error| {
        // The tar crate quotes names from the file.
        let text = fatbundle_format::Name::from(error.to_string());
        match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ if text.contains("memory") => Error::refused(format!("cannot unpack it: {text}")),
            _ => damaged(format!("the packed data is corrupt ({text})")),
        }
    })
}
