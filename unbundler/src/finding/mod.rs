//! What checks and edits have to say. Every message is a finding with a code.

pub mod codes;
mod report;

pub use self::report::{Finding, Rule, Severity};
