//! `--verbose`: what is read and which programs are started, with timings.

use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::Uptime;

/// From now on, prints a line on standard error at the end of each step.
pub fn start() {
    tracing_subscriber::fmt()
        .with_span_events(FmtSpan::CLOSE)
        .with_timer(Uptime::default())
        .with_target(false)
        .with_level(false)
        .with_writer(std::io::stderr)
        .init();
}
