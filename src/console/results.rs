//! Writes results to standard output.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::LazyLock;

use fatbundle_format::{Error, Name, Result};

use super::progress;

/// A long report is written in pieces of this many bytes.
const PIECE_BYTES: usize = 64 << 10;

/// The width of a terminal that does not tell its own.
const USUAL_WIDTH: usize = 100;

/// Whether standard output is a terminal. A listing asks for each of its names.
static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());

/// Returns how many columns standard output has, if it is a terminal.
pub fn terminal_width() -> Option<usize> {
    if !*IS_TERMINAL {
        return None;
    }
    match terminal_size::terminal_size_of(io::stdout()) {
        Some((width, _)) => Some(width.0.into()),
        None => Some(USUAL_WIDTH),
    }
}

/// A reader that has seen enough of a report, as `head` has, stops neither the work nor the verdict.
fn write_out(write: impl FnOnce() -> io::Result<()>) -> Result<()> {
    let written = progress::suspend(|| write().and_then(|()| io::stdout().flush()));
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to standard output", &error))
        }
        _ => Ok(()),
    }
}

/// Prints text. Styles are dropped where the output is no terminal, or `NO_COLOR` is set.
pub fn print(text: &str) -> Result<()> {
    if !text.contains('\x1b') {
        return print_bytes(text.as_bytes());
    }
    write_out(|| anstream::stdout().lock().write_all(text.as_bytes()))
}

/// Prints lines that have their own line ends, without holding all of them at once.
pub fn print_lines(lines: impl Iterator<Item = String>) -> Result<()> {
    let mut piece = String::new();
    for line in lines {
        piece += &line;
        if piece.len() >= PIECE_BYTES {
            print(&piece)?;
            piece.clear();
        }
    }
    print(&piece)
}

/// Prints bytes as they are.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    write_out(|| io::stdout().lock().write_all(bytes))
}

/// Returns a name for a script to read: exact in a pipe, and harmless on a terminal.
pub fn exact_unless_terminal(name: &Name) -> Vec<u8> {
    let has_controls = name.text().contains(char::is_control);
    if has_controls || *IS_TERMINAL {
        return name.to_string().into_bytes();
    }
    name.to_vec()
}

/// Prints `value` as indented JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    write_out(|| {
        let mut output = HarmlessJson(BufWriter::with_capacity(PIECE_BYTES, io::stdout().lock()));
        serde_json::to_writer_pretty(&mut output, value)?;
        output.write_all(b"\n")?;
        output.flush()
    })
}

/// Escapes the characters that JSON lets through, and that a terminal obeys.
///
/// `serde_json` never parts a character between two writes.
struct HarmlessJson<W>(W);

impl<W: Write> Write for HarmlessJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            self.0.write_all(bytes)?;
            return Ok(bytes.len());
        }

        for letter in String::from_utf8_lossy(bytes).chars() {
            if steers_terminal(letter) {
                write!(self.0, "\\u{:04x}", u32::from(letter))?;
            } else {
                write!(self.0, "{letter}")?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// These are the upper control characters, and those that change the direction of text.
fn steers_terminal(letter: char) -> bool {
    matches!(letter, '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
