//! The fields of a target id, in all the spellings that the bundlers store.

use super::processor::NVIDIA_PREFIXES;
use super::{Model, intel};
use crate::Name;

/// The fields of a target id.
///
/// Two spellings of one target compare equal. Absent and `unknown` fields are empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parts<'a> {
    /// The programming model, such as `hipv4`.
    pub prefix: &'a str,
    /// The first field of the triple, such as `amdgcn`.
    pub arch: &'a str,
    /// The second field of the triple.
    pub vendor: &'a str,
    /// The third field of the triple.
    pub os: &'a str,
    /// The fourth field of the triple.
    pub environment: &'a str,
    /// The processor, such as `gfx90a`.
    pub processor: &'a str,
    /// The features, such as `xnack+`, in sorted order.
    pub features: Vec<&'a str>,
}

/// The position of the environment among the fields of a triple.
const ENVIRONMENT: usize = 3;

/// Returns whether a field of an id names one of NVIDIA's or AMD's processors.
pub fn is_processor(field: &str) -> bool {
    field == "amdgcnspirv"
        || has_number_behind(field, "gfx")
        || NVIDIA_PREFIXES
            .iter()
            .any(|prefix| has_number_behind(field, prefix))
}

fn has_number_behind(field: &str, prefix: &str) -> bool {
    let rest = field.strip_prefix(prefix).unwrap_or_default();
    rest.starts_with(|first: char| first.is_ascii_digit())
}

/// Returns the first field of `text`, and what follows its dash.
fn first_field(text: &str) -> (&str, &str) {
    text.split_once('-').unwrap_or((text, ""))
}

/// Returns the programming model that `text` starts with, which may be none, and the rest.
fn split_prefix(text: &str) -> (&str, &str) {
    let (first, rest) = first_field(text);
    if Model::of_prefix(first).is_none() {
        return ("", text);
    }
    (first, rest)
}

/// Returns the fields of the triple that `text` starts with, and the rest.
fn split_triple(text: &str) -> ([&str; 4], &str) {
    let mut triple = [""; 4];
    let mut rest = text;
    for (position, slot) in triple.iter_mut().enumerate() {
        let (field, tail) = first_field(rest);
        let may_be_intels = position == ENVIRONMENT && !field.is_empty();
        if is_processor(field) || (may_be_intels && intel::device(field).is_some()) {
            break;
        }
        if field != "unknown" && field != "sycldevice" {
            *slot = field;
        }
        rest = tail;
    }
    (triple, rest)
}

/// LLVM 22 appends a dash to an id of three fields, also behind a feature's own sign.
fn without_added_dash(feature: &str) -> &str {
    match feature.strip_suffix('-') {
        Some(rest) if rest.ends_with(['+', '-']) => rest,
        _ => feature,
    }
}

fn or_unknown(field: &str) -> &str {
    if field.is_empty() { "unknown" } else { field }
}

impl<'a> Parts<'a> {
    /// Returns the fields of `id`, as far as that is text.
    pub fn of_name(id: &'a Name) -> Self {
        Self::of(id.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
    }

    /// Returns the fields of `id`.
    pub fn of(id: &'a str) -> Self {
        let mut sections = id.split(':');
        let (prefix, rest) = split_prefix(sections.next().unwrap_or_default());
        let ([arch, vendor, os, environment], rest) = split_triple(rest);
        let processor = if prefix == Model::Host.name() {
            ""
        } else {
            rest.trim_matches('-')
        };

        let mut features: Vec<&str> = sections.map(without_added_dash).collect();
        features.sort_unstable();
        Self {
            prefix,
            arch,
            vendor,
            os,
            environment,
            processor,
            features,
        }
    }

    /// Returns the triple. It has three fields, or four where there is an environment.
    pub fn triple(&self) -> String {
        let mut fields = vec![
            or_unknown(self.arch),
            or_unknown(self.vendor),
            or_unknown(self.os),
        ];
        if !self.environment.is_empty() {
            fields.push(self.environment);
        }
        fields.join("-")
    }

    /// Returns the processor with its features, such as `gfx90a:xnack+`.
    pub fn device(&self) -> String {
        let mut device = self.processor.to_owned();
        for feature in &self.features {
            device.push(':');
            device.push_str(feature);
        }
        device
    }
}

#[cfg(test)]
mod tests {
    use super::Parts;

    #[test]
    fn every_bundlers_spelling_is_one_target() {
        for ids in [
            [
                "hip-amdgcn-amd-amdhsa--gfx90a",
                "hip-amdgcn-amd-amdhsa-gfx90a",
                "hip-amdgcn-amd-amdhsa-unknown-gfx90a",
            ],
            [
                "openmp-nvptx64-nvidia-cuda--sm_70",
                "openmp-nvptx64-nvidia-cuda-sm_70-",
                "openmp-nvptx64-nvidia-cuda-sm_70",
            ],
            [
                "sycl-spir64",
                "sycl-spir64----",
                "sycl-spir64-unknown-unknown-sycldevice",
            ],
            [
                "host-x86_64-pc-linux-gnu",
                "host-x86_64-pc-linux-gnu-",
                "host-x86_64-pc-linux-gnu-host-x86_64-pc-linux-gnu-",
            ],
        ] {
            assert!(
                ids.iter().all(|id| Parts::of(id) == Parts::of(ids[0])),
                "{ids:?}"
            );
        }
    }

    #[test]
    fn dashes_inside_a_processor_or_feature_stay() {
        assert_eq!(
            Parts::of("hip-amdgcn-amd-amdhsa--gfx9-4-generic:xnack-").device(),
            "gfx9-4-generic:xnack-"
        );
        assert_eq!(
            Parts::of("hip-amdgcn-amd-amdhsa-gfx90a:xnack--").device(),
            "gfx90a:xnack-"
        );
    }
}
