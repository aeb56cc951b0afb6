//! The progress bar.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::ProgressStyle;

use crate::process::CONTEXT;

/// Work that is done sooner gets no bar.
const FIRST_PAUSE: Duration = Duration::from_millis(300);
const PAUSE: Duration = Duration::from_millis(100);
const TEMPLATE: &str = "{wide_bar} {bytes} of {total_bytes}, {eta} left";

static VISIBLE_BAR: Mutex<Option<indicatif::ProgressBar>> = Mutex::new(None);

fn visible_bar() -> MutexGuard<'static, Option<indicatif::ProgressBar>> {
    VISIBLE_BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the bar off the terminal while `write` prints.
pub(super) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    match &*visible_bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Shows how far the work is, on a terminal, once it has taken a while. Dropping it clears the bar.
pub struct ProgressBar {
    /// Dropping this tells the thread to end.
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl ProgressBar {
    /// Starts to watch the job of this process.
    pub fn start() -> Self {
        let (stop, stopped) = mpsc::channel();
        let mut thread = None;
        if io::stderr().is_terminal() {
            thread = thread::Builder::new().spawn(move || watch(&stopped)).ok();
        }
        Self {
            stop: Some(stop),
            thread,
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn watch(stopped: &Receiver<()>) {
    let mut pause = FIRST_PAUSE;
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let (done, expected) = CONTEXT.progress();
        if done < expected {
            draw(done, expected);
        } else {
            clear();
        }
        pause = PAUSE;
    }
    clear();
}

fn draw(done: u64, expected: u64) {
    let mut visible = visible_bar();
    let bar = visible.get_or_insert_with(|| {
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or(ProgressStyle::default_bar());
        indicatif::ProgressBar::new(expected).with_style(style)
    });
    bar.set_length(expected);
    bar.set_position(done);
}

fn clear() {
    if let Some(bar) = visible_bar().take() {
        bar.finish_and_clear();
    }
}
