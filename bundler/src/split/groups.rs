//! The groups of GPUs that get a companion each, and the names that follow from them.

use fatbundle_format::gpu::Gpu;
use fatbundle_format::split::MOST_COMPANIONS;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::companions::COMPANION_ENDING;
use fatbundle_unbundler::gpus::GpuList;

/// The label of the companion with all that no `--for` names.
const OTHER: &str = "other";
/// A label names no more GPUs than this one by one.
const MOST_IN_A_LABEL: usize = 4;

/// The GPUs of one companion.
pub(super) struct Group {
    /// What its files and its wheel are named after, such as `sm80-sm89`.
    pub label: String,
    /// The GPUs. The last group has none, and gets all other code.
    pub list: GpuList,
}

impl Group {
    /// Returns a group for each list, and then the one for all other code.
    pub fn all(lists: &[GpuList]) -> Result<Vec<Self>> {
        if lists.len() >= MOST_COMPANIONS {
            let cause = format!("there can be at most {} groups", MOST_COMPANIONS - 1);
            return Err(Error::refused(cause).hint("name several GPUs in one --for"));
        }

        let mut groups: Vec<Self> = Vec::new();
        for list in lists {
            require_suitable(list, &groups)?;
            groups.push(Self {
                label: label_of(&list.gpus),
                list: list.clone(),
            });
        }
        groups.push(Self {
            label: OTHER.into(),
            list: GpuList::default(),
        });
        Ok(groups)
    }

    /// Returns whether it is the one for all other code.
    pub fn is_other(&self) -> bool {
        self.list.is_empty()
    }

    /// Returns the names of the extras that install it: one for each GPU.
    pub fn extras(&self) -> Vec<String> {
        if self.is_other() {
            return vec![OTHER.into()];
        }
        self.list.gpus.iter().map(short_name).collect()
    }

    /// Returns the name of its companion for the host with this file name.
    ///
    /// Programs look for libraries with patterns such as `libx.so*` and `*.so*`, which must not
    /// match it.
    pub fn file_name(&self, host_name: &Name) -> Name {
        let mut name = format!("{}-", self.label).into_bytes();
        for &byte in host_name.as_bytes() {
            let is_unfit = byte == b'.' || byte.is_ascii_control();
            name.push(if is_unfit { b'_' } else { byte });
        }
        name.extend_from_slice(COMPANION_ENDING.as_bytes());
        name.into()
    }
}

fn require_suitable(list: &GpuList, earlier: &[Group]) -> Result<()> {
    if list.is_empty() {
        return Err(Error::refused("a --for names no GPU"));
    }
    for gpu in &list.gpus {
        if matches!(gpu, Gpu::Intel(_)) {
            let cause =
                format!("only the code of CUDA and HIP can be split, and {gpu} runs neither");
            return Err(Error::refused(cause).hint("`fatbundle thin` writes a library for one GPU"));
        }
        if earlier.iter().any(|group| group.list.gpus.contains(gpu)) {
            let cause = format!("more than one --for names {gpu}");
            return Err(Error::refused(cause)
                .hint("name each GPU once; `fatbundle gpus` shows which products share code"));
        }
    }
    Ok(())
}

/// Returns the GPU's name in letters, digits and dashes, as the names of packages and extras need.
fn short_name(gpu: &Gpu) -> String {
    let name = gpu.to_string();
    let mut fields = name.split(':');
    let mut short = fields.next().unwrap_or_default().replace('_', "");
    for feature in fields {
        match feature.strip_suffix('+') {
            Some(feature) => short += &format!("-{feature}"),
            None => short += &format!("-no{}", feature.trim_end_matches('-')),
        }
    }
    short
}

fn label_of(gpus: &[Gpu]) -> String {
    let mut gpus = gpus.to_vec();
    gpus.sort();
    let names: Vec<String> = gpus.iter().map(short_name).collect();
    match &names[..] {
        [first, .., last] if names.len() > MOST_IN_A_LABEL => format!("{first}-to-{last}"),
        _ => names.join("-"),
    }
}
