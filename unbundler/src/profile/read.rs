//! Reads profiles of any form, compressed or not, without holding one in memory.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use fatbundle_format::{Error, Result};

use super::names::Names;
use super::{table, trace};
use crate::Context;
use crate::files::FileRef;
use crate::io::spool::failure;
use crate::package::Codec;

const BUFFER_BYTES: usize = 256 << 10;

/// So many bytes tell a trace from a table.
const START_BYTES: u64 = 4096;

/// The names of the kernels that one run has launched, as its profiler wrote them.
pub struct Profile {
    /// Where it was read from.
    pub path: PathBuf,
    /// The names, each once.
    pub names: Vec<String>,
    /// The lines before and after its table. A user may have added names there.
    pub other_lines: Vec<String>,
}

impl Profile {
    /// Reads the profiles at `paths`. Each must name a kernel.
    pub fn read(context: &Context, paths: &[PathBuf]) -> Result<Vec<Self>> {
        let profiles = context.map(paths, |path| {
            Self::read_one(context, path).map_err(|error| error.in_file(path))
        });
        profiles.into_iter().collect()
    }

    fn read_one(context: &Context, path: &Path) -> Result<Self> {
        let _span = tracing::info_span!("read profile", ?path).entered();
        let stored = FileRef::named(context, path)?.data(context)?;
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Codec::of_file(&stored)?.stream(context, &stored)?);

        let (names, other_lines) = read_names(text)?;
        if names.all.is_empty() {
            let hint = "record the GPU's activity too, as with `ProfilerActivity.CUDA`";
            return Err(Error::refused("this profile has no kernel").hint(hint));
        }
        Ok(Self {
            path: path.into(),
            names: names.all.into_iter().collect(),
            other_lines: other_lines.all.into_iter().collect(),
        })
    }
}

/// Returns the names, and the lines beside their table.
fn read_names(mut text: impl Read) -> Result<(Names, Names)> {
    let mut start = Vec::new();
    let read = text.by_ref().take(START_BYTES).read_to_end(&mut start);
    read.map_err(|error| failure("read", error))?;

    let is_trace = start.trim_ascii_start().starts_with(b"{") || is_list_of_events(&start);
    let text = BufReader::with_capacity(BUFFER_BYTES, start.as_slice().chain(text));
    if is_trace {
        return Ok((trace::read(text)?, Names::default()));
    }
    table::read(text)
}

/// A program's log, which may stand before a table, can start with a bracket too.
fn is_list_of_events(start: &[u8]) -> bool {
    let rest = start.trim_ascii_start().strip_prefix(b"[");
    matches!(rest.map(<[u8]>::trim_ascii_start), Some([b'{' | b']', ..]))
}
