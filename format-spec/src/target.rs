//! Target ids, in all the spellings that the bundlers store.

use crate::Name;

const MODELS: [&str; 8] = ["host", "openmp", "hip", "hipv4", "sycl", "cuda", "fpga", "none"];

/// A target id taken apart. Two spellings of one target compare equal; absent and `unknown` fields are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    /// The programming model, such as `sycl`. Empty for `mic`, `gfx` and `sm_90`.
    pub model: String,
    pub arch: String,
    pub vendor: String,
    pub os: String,
    pub environment: String,
    /// Such as `gfx90a`.
    pub processor: String,
    /// Such as `xnack+`, sorted.
    pub features: Vec<String>,
}

pub fn is_processor(field: &str) -> bool {
    let numbered =
        |prefix| field.strip_prefix(prefix).is_some_and(|n: &str| n.starts_with(|c: char| c.is_ascii_digit()));
    numbered("gfx") || numbered("sm_") || numbered("compute_") || numbered("lto_") || field == "amdgcnspirv"
}

impl Target {
    pub fn of(id: &Name) -> Self {
        Self::parse(&id.text())
    }

    pub fn parse(id: &str) -> Self {
        let mut parts = id.split(':');
        let mut fields: Vec<&str> = parts.next().unwrap_or_default().split('-').collect();
        // LLVM 22 appends a dash to a three-field id, also behind a feature's own sign.
        let mut features: Vec<String> = parts
            .map(|part| part.strip_suffix('-').filter(|rest| rest.ends_with(['+', '-'])).unwrap_or(part).to_owned())
            .collect();
        features.sort();
        let model = if MODELS.contains(&fields[0]) { fields.remove(0) } else { "" };
        let triple_len = fields.iter().take(4).position(|field| is_processor(field)).unwrap_or(4).min(fields.len());
        let (triple, rest) = fields.split_at(triple_len);
        let field = |index: usize| match triple.get(index) {
            None | Some(&"unknown" | &"sycldevice") => String::new(),
            Some(field) => (*field).to_owned(),
        };
        let processor = if model == "host" { String::new() } else { rest.join("-").trim_matches('-').to_owned() };
        let model = model.to_owned();
        Self { model, arch: field(0), vendor: field(1), os: field(2), environment: field(3), processor, features }
    }

    pub fn is_host(&self) -> bool {
        self.model == "host"
    }

    /// The model, with HIP's two names as one.
    pub fn family(&self) -> &str {
        if self.model == "hipv4" { "hip" } else { &self.model }
    }

    /// Three fields, or four where there is an environment.
    pub fn triple(&self) -> String {
        let fields = [&self.arch, &self.vendor, &self.os].map(|field| if field.is_empty() { "unknown" } else { field });
        let triple = fields.join("-");
        if self.environment.is_empty() { triple } else { format!("{triple}-{}", self.environment) }
    }

    /// The processor with its features, such as `gfx90a:xnack+`.
    pub fn device(&self) -> String {
        self.features.iter().fold(self.processor.clone(), |device, feature| format!("{device}:{feature}"))
    }

    /// The shortest name that says what the code runs on: the device, else the architecture.
    pub fn short(&self) -> String {
        if self.processor.is_empty() { self.arch.clone() } else { self.device() }
    }

    /// Whether an image for `other` takes the place of one for this target.
    pub fn same_slot(&self, other: &Target) -> bool {
        self.family() == other.family() && self.triple() == other.triple() && self.device() == other.device()
    }

    /// The id with a four-field triple, as LLVM spells it.
    pub fn four_field(&self) -> String {
        let empty_environment = if self.environment.is_empty() { "-" } else { "" };
        format!("{}-{}{empty_environment}-{}", self.model, self.triple(), self.device())
    }

    /// Every name by which a user may select this target.
    pub fn spellings(&self) -> Vec<String> {
        let mut names = vec![self.arch.clone(), self.processor.clone(), self.device()];
        if !self.model.is_empty() {
            for model in [self.model.as_str(), self.family()] {
                let four_field = Self { model: model.into(), ..self.clone() }.four_field();
                let three_field = format!("{model}-{}-{}", self.triple(), self.device());
                names.extend([&four_field, &three_field].map(|id| id.trim_end_matches('-').to_owned()));
                names.extend([four_field, three_field]);
            }
            names.extend([self.triple(), format!("{}-{}", self.model, self.arch)]);
        }
        names.retain(|name| !name.is_empty());
        names
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn every_bundlers_spelling_is_one_target() {
        for ids in [
            ["hip-amdgcn-amd-amdhsa--gfx90a", "hip-amdgcn-amd-amdhsa-gfx90a", "hip-amdgcn-amd-amdhsa-unknown-gfx90a"],
            [
                "openmp-nvptx64-nvidia-cuda--sm_70",
                "openmp-nvptx64-nvidia-cuda-sm_70-",
                "openmp-nvptx64-nvidia-cuda-sm_70",
            ],
            ["sycl-spir64", "sycl-spir64----", "sycl-spir64-unknown-unknown-sycldevice"],
            [
                "host-x86_64-pc-linux-gnu",
                "host-x86_64-pc-linux-gnu-",
                "host-x86_64-pc-linux-gnu-host-x86_64-pc-linux-gnu-",
            ],
        ] {
            assert!(ids.iter().all(|id| Target::parse(id) == Target::parse(ids[0])), "{ids:?}");
        }
    }

    #[test]
    fn dashes_inside_a_processor_or_feature_stay() {
        assert_eq!(Target::parse("hip-amdgcn-amd-amdhsa--gfx9-4-generic:xnack-").device(), "gfx9-4-generic:xnack-");
        assert_eq!(Target::parse("hip-amdgcn-amd-amdhsa-gfx90a:xnack--").device(), "gfx90a:xnack-");
    }
}
