//! Reads compressed streams that follow one another, with any zeros between and behind them.
//!
//! `bsdtar` pads what it writes to a pipe, which the crates' own readers take for damage.

use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use fatbundle_format::limits;
use flate2::bufread::GzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::{MtStreamBuilder, Stream};

/// The most memory that one stream of xz or LZMA may need. `xz -9` needs 65 MiB.
pub(super) const XZ_MEMORY: u64 = 1 << 30;

/// What xz may take to work on several blocks at once.
const XZ_THREADS_MEMORY: u64 = 160 << 20;

/// A compression whose streams say where they end.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Gzip,
    Bzip2,
    Xz { threads: usize },
    Zstd,
}

/// What all streams of the input unpack to.
pub(super) struct Concatenated<R: BufRead> {
    framing: Framing,
    /// This is `None` behind the last stream.
    current: Option<OneStream<R>>,
}

impl<R: BufRead> Concatenated<R> {
    pub(super) fn new(framing: Framing, input: R) -> io::Result<Self> {
        Ok(Self {
            framing,
            current: Some(OneStream::start(framing, input)?),
        })
    }

    fn start_next_stream(&mut self) -> io::Result<()> {
        let Some(ended) = self.current.take() else {
            return Ok(());
        };
        let mut input = ended.into_input();
        if has_more_behind_zeros(&mut input)? {
            self.current = Some(OneStream::start(self.framing, input)?);
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Concatenated<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        while let Some(stream) = &mut self.current {
            let len = stream.read(buffer)?;
            if len > 0 {
                return Ok(len);
            }
            self.start_next_stream()?;
        }
        Ok(0)
    }
}

/// Passes the zeros that pad a stream, and returns whether another follows.
fn has_more_behind_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(!bytes.is_empty());
        }
        input.consume(zeros);
    }
}

/// A decoder that stops at the end of its stream.
enum OneStream<R: BufRead> {
    Gzip(GzDecoder<R>),
    Bzip2(BzDecoder<R>),
    Xz(XzDecoder<R>),
    Zstd(zstd::Decoder<'static, R>),
}

impl<R: BufRead> OneStream<R> {
    fn start(framing: Framing, input: R) -> io::Result<Self> {
        Ok(match framing {
            Framing::Gzip => Self::Gzip(GzDecoder::new(input)),
            Framing::Bzip2 => Self::Bzip2(BzDecoder::new(input)),
            Framing::Xz { threads } => Self::Xz(XzDecoder::new_stream(input, xz_state(threads)?)),
            Framing::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                decoder.window_log_max(limits::ZSTD_WINDOW_BYTES.ilog2())?;
                Self::Zstd(decoder)
            }
        })
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Bzip2(decoder) => decoder.read(buffer),
            Self::Xz(decoder) => decoder.read(buffer),
            Self::Zstd(decoder) => decoder.read(buffer),
        }
    }

    fn into_input(self) -> R {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Zstd(decoder) => decoder.finish(),
        }
    }
}

fn xz_state(threads: usize) -> io::Result<Stream> {
    if threads <= 1 {
        return Ok(Stream::new_stream_decoder(XZ_MEMORY, 0)?);
    }
    let state = MtStreamBuilder::new()
        .threads(threads as u32)
        .memlimit_threading(XZ_THREADS_MEMORY)
        .memlimit_stop(XZ_MEMORY)
        .decoder()?;
    Ok(state)
}
