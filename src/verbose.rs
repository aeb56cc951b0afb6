//! `--verbose`: what is read and written and which programs are started, with timings.

use std::fmt::Debug;
use std::io::Write;
use std::time::Instant;

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry};

/// From now on, prints a line on standard error at the end of each step.
pub fn start() {
    tracing_subscriber::registry().with(StepPrinter).init();
}

/// Prints each span as a line such as `    1.2 ms  read tables: libx.so`.
struct StepPrinter;

/// A step that has begun.
struct Step {
    start: Instant,
    /// What it works on.
    subjects: Vec<String>,
}

impl Visit for Step {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.subjects.push(format!("{} {value}", field.name()));
    }

    fn record_debug(&mut self, _: &Field, value: &dyn Debug) {
        self.subjects.push(format!("{value:?}"));
    }
}

impl Layer<Registry> for StepPrinter {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<Registry>) {
        let mut step = Step {
            start: Instant::now(),
            subjects: Vec::new(),
        };
        attributes.record(&mut step);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(step);
        }
    }

    fn on_close(&self, id: Id, context: Context<Registry>) {
        let Some(span) = context.span(&id) else {
            return;
        };
        let Some(step) = span.extensions_mut().remove::<Step>() else {
            return;
        };

        let milliseconds = step.start.elapsed().as_secs_f64() * 1000.0;
        let mut line = format!("{milliseconds:8.1} ms  {}", span.name());
        if !step.subjects.is_empty() {
            line += &format!(": {}", step.subjects.join(", "));
        }
        line.push('\n');

        // A closed standard error must not stop the work.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
