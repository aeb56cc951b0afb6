//! What `verify` reports.

pub mod codes;
mod report;

pub use self::report::{Finding, Rule, Severity};
