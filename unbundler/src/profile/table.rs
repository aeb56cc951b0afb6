//! Profiles in lines: the CSV of Nsight Systems and Nsight Compute, and plain lists of names.
//!
//! Both tools print their own messages, and the program's, before the table. So a file is a plain
//! list only where no line of it is a table's heading.

use std::io::{BufRead, Read};

use csv_core::{ReadFieldResult, ReaderBuilder};
use fatbundle_format::{Error, Result, limits};

use super::names::Names;
use crate::io::spool::failure;

/// A spreadsheet may save a table with any of these.
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// The headings of the column of names, the best first.
const HEADINGS: [&str; 3] = ["kernel name", "name", "operation"];

/// These start the heading that Nsight Systems prints for a terminal, and Nsight Compute's messages.
const SYSTEMS_HEADING: &[u8] = b"Time (%)";
const COMPUTE_MESSAGE: &[u8] = b"==PROF==";
const COMPUTE_ERROR: &[u8] = b"==ERROR==";

/// Splits lines into cells at one separator.
struct Splitter(csv_core::Reader);

impl Splitter {
    fn new(separator: u8) -> Self {
        Self(ReaderBuilder::new().delimiter(separator).build())
    }

    fn cells(&mut self, mut line: &[u8]) -> Vec<Vec<u8>> {
        self.0.reset();
        let mut cells = Vec::new();
        let mut cell = Vec::new();
        let mut buffer = [0; 1024];
        loop {
            let (result, read, written) = self.0.read_field(line, &mut buffer);
            line = &line[read..];
            cell.extend_from_slice(&buffer[..written]);
            match result {
                ReadFieldResult::Field { .. } => cells.push(std::mem::take(&mut cell)),
                ReadFieldResult::End => return cells,
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
            }
        }
    }
}

/// Where the table that is being read has its names.
#[derive(Clone, Copy)]
struct Column {
    /// The position of the table's separator.
    splitter: usize,
    position: usize,
    /// How many cells its heading has.
    row_length: usize,
}

struct Reader {
    splitters: [Splitter; SEPARATORS.len()],
    column: Option<Column>,
    names: Names,
    other_lines: Names,
    /// Whether it is what a profiler prints for people, in which not every line is a name.
    is_for_people: bool,
}

/// Returns the names in a table and the lines beside it, or else all lines as names.
pub(super) fn read(mut text: impl BufRead) -> Result<(Names, Names)> {
    let mut reader = Reader {
        splitters: SEPARATORS.map(Splitter::new),
        column: None,
        names: Names::default(),
        other_lines: Names::default(),
        is_for_people: false,
    };
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut next = text.by_ref().take(limits::NAME_BYTES + 1);
        if next
            .read_until(b'\n', &mut line)
            .map_err(|it| failure("read", it))?
            == 0
        {
            return reader.finish();
        }
        if line.contains(&0) {
            return Err(no_text());
        }
        limits::check(
            "the length of a line",
            line.len() as u64,
            limits::NAME_BYTES,
        )?;
        for part in line.split(|byte| b"\r\n".contains(byte)) {
            reader.add_line(part)?;
        }
    }
}

fn no_text() -> Error {
    Error::refused("this is no text in UTF-8, or in UTF-16 with a byte-order mark").hint(
        "export a report with `nsys stats --report cuda_gpu_kern_sum --format csv`, or with \
         `ncu --import FILE --csv`",
    )
}

impl Reader {
    fn add_line(&mut self, line: &[u8]) -> Result<()> {
        let text = line.trim_ascii();
        if text.is_empty() || text.starts_with(b"#") {
            return Ok(());
        }
        if text.starts_with(COMPUTE_ERROR) {
            let cause = "Nsight Compute reports an error in it, so kernels may be missing";
            return Err(Error::refused(cause).hint("record it again"));
        }
        if let Some(column) = self.column_in(line) {
            if self.column.replace(column).is_none() {
                self.other_lines = std::mem::take(&mut self.names);
            }
            return Ok(());
        }

        let Some(column) = self.column else {
            self.is_for_people |=
                text.starts_with(SYSTEMS_HEADING) || text.starts_with(COMPUTE_MESSAGE);
            return self.names.add(text);
        };
        let cells = self.splitters[column.splitter].cells(line);
        // A name that stands alone may hold separators too, and then looks like a short row.
        if cells.len() < column.row_length {
            self.other_lines.add(text)?;
        }
        match cells.get(column.position) {
            Some(name) => self.names.add(name),
            None => Ok(()),
        }
    }

    /// Returns the column of names, if `line` is a table's heading.
    fn column_in(&mut self, line: &[u8]) -> Option<Column> {
        // A row of figures is not worth splitting three times.
        if line
            .trim_ascii_start()
            .strip_prefix(b"\"")
            .unwrap_or(line)
            .first()?
            .is_ascii_digit()
        {
            return None;
        }
        let rows = self
            .splitters
            .each_mut()
            .map(|splitter| splitter.cells(line));
        for heading in HEADINGS {
            for (splitter, cells) in rows.iter().enumerate() {
                // A heading alone may be a kernel's name, in a list that needs no heading.
                let row_length = cells.len();
                if row_length < 2 {
                    continue;
                }
                let mut cells = cells.iter().map(|cell| cell.trim_ascii());
                if let Some(position) =
                    cells.position(|it| it.eq_ignore_ascii_case(heading.as_bytes()))
                {
                    return Some(Column {
                        splitter,
                        position,
                        row_length,
                    });
                }
            }
        }
        None
    }

    fn finish(self) -> Result<(Names, Names)> {
        if self.column.is_none() && self.is_for_people {
            let refusal = Error::refused("this is a profiler's output without a table in CSV");
            return Err(refusal.hint("give `--format csv` to nsys, or `--csv` to ncu"));
        }
        Ok((self.names, self.other_lines))
    }
}
