//! What one row of the benchmark measures, beside what, and which result it aims at.

use super::workloads::Workload;

/// A command to measure. It and its check are in Bash's syntax, and run in the workload's folder.
#[derive(Clone)]
pub struct Run {
    /// The command, which writes only below `out/`.
    pub command: String,
    /// A script that succeeds when the output is right. What the command printed is in `stdout`.
    pub check: String,
}

impl Run {
    /// Makes a run of `command`, whose output must pass `check`.
    pub fn new(command: impl Into<String>, check: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            check: check.into(),
        }
    }
}

/// Another tool's way to do the job of a case.
pub struct Peer {
    /// The tool's name in the table.
    pub name: &'static str,
    /// What it runs.
    pub run: Run,
}

impl Peer {
    /// Makes the peer `name`, whose `command` must pass `check`.
    pub fn new(name: &'static str, command: impl Into<String>, check: impl Into<String>) -> Self {
        Self {
            name,
            run: Run::new(command, check),
        }
    }
}

/// A row that compares fatbundle with other tools.
pub struct Case {
    /// The row's name within its group.
    pub name: &'static str,
    /// The input of all its commands.
    pub workload: Workload,
    /// What fatbundle runs.
    pub ours: Run,
    /// The tools that it is compared with.
    pub peers: Vec<Peer>,
    /// A command that does the least that any tool could do.
    pub floor: Option<String>,
    /// How many times faster than the best peer fatbundle should be.
    pub aim: f64,
    /// The memory that fatbundle should stay within.
    pub most_mib: u64,
}

/// A command with its input.
pub struct Job {
    /// The input.
    pub workload: Workload,
    /// The command.
    pub run: Run,
}

/// A row that runs one command on a workload, and on one of ten times its size.
pub struct Growth {
    /// The row's name within its group.
    pub name: &'static str,
    /// The smaller job.
    pub base: Job,
    /// The larger job.
    pub tenfold: Job,
    /// Where the payload grows, the memory to stay within. Otherwise it is time that is limited.
    pub most_mib: Option<u64>,
}

/// Rows whose labels start alike.
pub struct Group<Row> {
    /// The start of the labels.
    pub name: &'static str,
    /// The rows, in the order of the table.
    pub rows: Vec<Row>,
}

impl<Row> Group<Row> {
    /// Makes the group `name` of these `rows`.
    pub fn new(name: &'static str, rows: Vec<Row>) -> Self {
        Self { name, rows }
    }
}
