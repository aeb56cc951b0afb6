//! Standard output for results; standard error for errors, warnings and progress.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use fatbundle_format::{Error, ErrorKind, Name, Result};

use fatbundle_unbundler::io::paths;
pub use fatbundle_unbundler::wording::bytes;

use crate::process::CONTEXT;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// The name that messages start with.
pub static PROGRAM: OnceLock<&str> = OnceLock::new();
static BAR: Mutex<Option<indicatif::ProgressBar>> = Mutex::new(None);

/// The exit status. Where several apply, the greatest wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done = 0,
    Found = 1,
    Failed = 2,
}

fn around_bar<T>(write: impl FnOnce() -> T) -> T {
    match &*BAR.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// A reader that has seen enough of a report, as `head` has, stops neither the work nor the verdict.
fn written(result: io::Result<()>) -> Result<()> {
    let fault = result
        .err()
        .filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
    fault.map_or(Ok(()), |error| {
        Err(Error::io("write to standard output", &error))
    })
}

/// Styles are dropped where the output is no terminal, or `NO_COLOR` is set.
pub fn print(text: &str) -> Result<()> {
    written(around_bar(|| {
        anstream::stdout()
            .lock()
            .write_all(text.as_bytes())
            .and_then(|()| io::stdout().flush())
    }))
}

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    written(around_bar(|| {
        io::stdout()
            .lock()
            .write_all(bytes)
            .and_then(|()| io::stdout().flush())
    }))
}

/// A name for a script to read: exact in a pipe, and harmless on a terminal.
pub fn exact_unless_terminal(name: &Name) -> Vec<u8> {
    let has_controls = name.text().contains(char::is_control);
    if has_controls || io::stdout().is_terminal() {
        name.to_string().into_bytes()
    } else {
        name.to_vec()
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|error| Error::unsupported(format!("cannot write JSON: {error}")))?;
    // JSON lets these through, and a terminal obeys them.
    let is_unsafe = |letter: char| matches!(letter, '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escape = |letter: char| {
        if is_unsafe(letter) {
            format!("\\u{:04x}", letter as u32)
        } else {
            letter.into()
        }
    };
    let text = if text.contains(is_unsafe) {
        text.chars().map(escape).collect()
    } else {
        text
    };
    print_bytes((text + "\n").as_bytes())
}

fn say(style: Style, label: &str, message: impl Display) {
    let line = format!(
        "{}: {style}{label}{style:#}{message}\n",
        PROGRAM.get().unwrap_or(&"fatbundle")
    );
    // There is nowhere left to report a failure of standard error.
    let _ = around_bar(|| anstream::stderr().write_all(line.as_bytes()));
}

pub fn note(message: impl Display) {
    say(Style::new(), "", message);
}

/// A line about work on `output`. Where that is standard output, the line must not get among its bytes.
pub fn tell(output: Option<&Path>, line: String) -> Result<()> {
    if !output.is_some_and(is_stream) {
        return print(&(line + "\n"));
    }
    note(line);
    Ok(())
}

/// Returns whether `output` is a pipe or a device, which may be standard output.
pub fn is_stream(output: &Path) -> bool {
    paths::destination(output).is_ok_and(|file| file.is_none())
        || paths::same_file(output, "/dev/stdout".as_ref())
}

pub fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    warnings
        .into_iter()
        .for_each(|warning| say(YELLOW, "warning: ", warning));
}

pub fn report(error: &Error) -> Status {
    if error.kind() != ErrorKind::ClosedPipe || error.file() != Some(&Path::new("-").into()) {
        say(RED, "error: ", error);
    }
    if error.kind() == ErrorKind::NoMatch {
        Status::Found
    } else {
        Status::Failed
    }
}

/// The message may quote an argument, and that may be a file's name.
pub fn usage_error(error: &clap::Error) -> ! {
    let text = error.render().to_string();
    if std::env::args_os().any(|argument| argument.to_string_lossy().contains(char::is_control))
        && error.use_stderr()
    {
        let _ = writeln!(
            io::stderr(),
            "{}",
            text.lines()
                .map(|line| Name::from(line).to_string())
                .collect::<Vec<_>>()
                .join("\n")
        );
        std::process::exit(error.exit_code());
    }
    error.exit()
}

/// The first row is the heading. The columns in `right` are aligned right.
pub fn table(rows: &[Vec<String>], right: &[usize]) -> Vec<String> {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
            .min(100)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |(number, row): (usize, &Vec<String>)| {
        let cells = row
            .iter()
            .zip(&widths)
            .enumerate()
            .map(|(column, (cell, &width))| {
                if right.contains(&column) {
                    format!("{cell:>width$}")
                } else {
                    format!("{cell:width$}")
                }
            });
        let (text, style) = (
            cells.collect::<Vec<_>>().join("  "),
            if number == 0 { DIM } else { Style::new() },
        );
        format!("  {style}{}{style:#}\n", text.trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}

/// Shows how far the work is, on a terminal, once it has taken a while.
pub struct ProgressBar(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressBar {
    pub fn start() -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let (stop, stopped) = channel();
        let draw = move || {
            let mut wait = Duration::from_millis(300);
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let (done, expected) = CONTEXT.progress();
                let mut bar = BAR.lock().unwrap_or_else(PoisonError::into_inner);
                if done < expected {
                    let style = indicatif::ProgressStyle::with_template(
                        "{wide_bar} {bytes} of {total_bytes}",
                    )
                    .unwrap_or(indicatif::ProgressStyle::default_bar());
                    let bar = bar.get_or_insert_with(|| {
                        indicatif::ProgressBar::new(expected).with_style(style)
                    });
                    bar.set_length(expected);
                    bar.set_position(done);
                } else if let Some(bar) = bar.take() {
                    bar.finish_and_clear();
                }
                wait = Duration::from_millis(100);
            }
            BAR.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take()
                .inspect(|bar| bar.finish_and_clear());
        };
        Self(
            std::thread::Builder::new()
                .spawn(draw)
                .ok()
                .map(|thread| (stop, thread)),
        )
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
