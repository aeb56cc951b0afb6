//! What one row of the benchmark measures, beside what, and which result it aims at.

use super::workloads::Workload;

/// Both are in Bash's syntax, and run in the workload's folder.
#[derive(Clone)]
pub struct Run {
    /// Writes only below `out/`.
    pub command: String,
    /// Succeeds when the output is right. What the command printed is in `stdout`.
    pub check: String,
}

impl Run {
    pub fn new(command: impl Into<String>, check: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            check: check.into(),
        }
    }
}

pub struct Case {
    pub name: &'static str,
    pub workload: Workload,
    pub ours: Run,
    pub peers: Vec<(&'static str, Run)>,
    /// The least that any tool could do.
    pub floor: Option<String>,
    /// How many times faster than the best peer.
    pub aim: f64,
    pub most_mib: Option<u64>,
}

/// One command on a workload, and on one ten times its size.
pub struct Growth {
    pub name: &'static str,
    pub runs: [(Workload, Run); 2],
    /// Where the payload grows, memory must stay below this. Otherwise it is time that is limited.
    pub most_mib: Option<u64>,
}
