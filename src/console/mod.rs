//! Standard output is for results. Standard error is for errors, warnings and progress.

mod messages;
mod progress;
mod results;
mod styles;

pub use fatbundle_unbundler::wording::bytes;

pub use self::messages::{PROGRAM, Status, is_stream, note, report, tell, usage_error, warn};
pub use self::progress::ProgressBar;
pub use self::results::{
    exact_unless_terminal, print, print_bytes, print_json, print_lines, terminal_width,
};
pub use self::styles::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};
