//! `thin --used`: its arguments, and its summary.

use std::path::PathBuf;

use clap::Args;
use fatbundle_bundler::thin::{Hollowing, Used, UsedRequest};
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::gpus::GpuList;
use fatbundle_unbundler::wording::{bytes, count};

use crate::process::CONTEXT;

/// So many of the names that fit no kernel are shown.
const MOST_UNMATCHED: usize = 3;
const LONGEST_NAME: usize = 60;

/// The arguments that name the kernels which keep their code.
#[derive(Args)]
pub struct UsedArguments {
    /// Keep the kernels in this profile, and make every other CUDA kernel a trap
    #[arg(long = "used", value_name = "PROFILE", requires = "gpus")]
    profiles: Vec<PathBuf>,
    /// With --used, keep these kernels too: a glob, or a part of a name
    #[arg(long = "keep-kernel", value_name = "PAT", requires = "profiles")]
    patterns: Vec<String>,
}

impl UsedArguments {
    /// Returns whether `--used` was given.
    pub fn is_given(&self) -> bool {
        !self.profiles.is_empty()
    }

    /// Returns the kernels in `paths` that keep their code, or `None` without `--used`.
    pub fn find(&self, paths: &[PathBuf], gpus: &GpuList) -> Result<Option<Used>> {
        if !self.is_given() {
            return Ok(None);
        }
        let request = UsedRequest {
            profiles: &self.profiles,
            patterns: &self.patterns,
            paths,
            gpus: &gpus.gpus,
        };
        Used::find(&CONTEXT, &request).map(Some)
    }
}

/// Returns the lines that say what became of the kernels.
pub fn summary(used: &Used, hollowing: &Hollowing) -> Vec<String> {
    let mut lines = vec![format!(
        "cubins: {} -> {}, with {} whole and {} hollow",
        bytes(hollowing.before),
        bytes(hollowing.after),
        count(hollowing.kept, "kernel"),
        hollowing.hollow
    )];

    let mut parts = Vec::new();
    for (reason, size) in &hollowing.whole {
        parts.push(format!("{} of {}", bytes(*size), reason.description()));
    }
    if !parts.is_empty() {
        lines.push(format!("left whole: {}", parts.join(", ")));
    }

    if !used.unmatched.is_empty() {
        let mut names = Vec::new();
        for name in used.unmatched.iter().take(MOST_UNMATCHED) {
            let name = Name::from(name.as_str()).to_string();
            names.push(format!("{name:.LONGEST_NAME$}"));
        }
        lines.push(format!(
            "not in these files: {} of the profiles, such as {}",
            count(used.unmatched.len(), "kernel"),
            names.join("; ")
        ));
    }
    lines
}
