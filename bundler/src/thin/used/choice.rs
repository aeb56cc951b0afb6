//! Which kernels keep their code.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Error, ErrorKind, Name, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::{Links, Walk};
use fatbundle_unbundler::kernels::pattern::Finder;
use fatbundle_unbundler::profile::{Launched, Profile, held_kernels};

/// Says where the kernels that must stay are named, and where they lie.
pub struct UsedRequest<'a> {
    /// The profiles of the workload.
    pub profiles: &'a [PathBuf],
    /// Further kernels, as globs or parts of names. All that a pattern fits stay.
    pub patterns: &'a [String],
    /// All files, folders and packages that are to be thinned.
    pub paths: &'a [PathBuf],
    /// The GPUs that they are thinned for.
    pub gpus: &'a [Gpu],
}

/// The kernels that keep their code.
pub struct Used {
    kernels: HashSet<Name>,
    /// The names in the profiles that fit no kernel, such as those of kernels compiled at run time.
    pub unmatched: BTreeSet<String>,
}

impl Used {
    /// Reads the profiles, and looks for their kernels. Fails where one, or a pattern, has none.
    pub fn find(context: &Context, request: &UsedRequest) -> Result<Self> {
        let profiles = Profile::read(context, request.profiles)?;
        let walk = Walk::new(context, request.paths, Links::Skip);
        let held = held_kernels(context, walk, request.gpus)?;
        let launched = Launched::among(context, &profiles, &held)?;

        let mut kernels = launched.kernels;
        for pattern in request.patterns {
            kernels.extend(named_by(context, pattern, &held)?);
        }
        Ok(Self {
            kernels,
            unmatched: launched.unmatched,
        })
    }

    /// Returns whether the kernel with this stored name keeps its code.
    pub fn contains(&self, kernel: &Name) -> bool {
        self.kernels.contains(kernel)
    }
}

fn named_by(context: &Context, pattern: &String, held: &[Name]) -> Result<Vec<Name>> {
    let finder = Finder::new(std::slice::from_ref(pattern));
    let spellings = context.map(held, |name| finder.spell(name));
    let fitting = spellings.iter().filter(|spelling| spelling.is_candidate());
    let names: Vec<Name> = fitting.map(|spelling| spelling.name.clone()).collect();
    if names.is_empty() {
        let cause = format!("no kernel matches '{}'", Name::from(pattern.as_str()));
        return Err(Error::new(ErrorKind::NoMatch, cause).hint("`fatbundle kernels` lists them"));
    }
    Ok(names)
}
