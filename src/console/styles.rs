//! The styles of text on a terminal.

use anstyle::{AnsiColor, Style};

/// Headings are bold.
pub const BOLD: Style = Style::new().bold();
/// The headings of columns, and hints, are dim.
pub const DIM: Style = Style::new().dimmed();
/// What fails or is lost is red.
pub const RED: Style = AnsiColor::Red.on_default().bold();
/// What needs a look is yellow.
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
/// What passes or is gained is green.
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
/// The names of kernels are cyan.
pub const CYAN: Style = AnsiColor::Cyan.on_default();
