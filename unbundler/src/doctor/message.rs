//! What a pasted error message says: its kind, and the kernels that it names.

use std::collections::BTreeSet;

use fatbundle_format::Name;

/// What a message says is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// A module has no image for the GPU.
    NoCode,
    /// A kernel is not in the image that was loaded.
    NoKernel,
    /// The driver is too old.
    OldDriver,
    /// The driver has refused an image.
    BadImage,
    /// A kernel has stopped the GPU, as a hollow one does.
    Trap,
}

/// The words of the runtimes and of PyTorch, in lower case.
const PHRASES: [(&str, Symptom); 25] = [
    ("no kernel image is available", Symptom::NoCode),
    ("nokernelimagefordevice", Symptom::NoCode),
    ("no_binary_for_gpu", Symptom::NoCode),
    ("nobinaryforgpu", Symptom::NoCode),
    (
        "is not compatible with the current pytorch",
        Symptom::NoCode,
    ),
    ("status_arch_mismatch", Symptom::NoCode),
    ("tensilelibrary", Symptom::NoCode),
    ("invalid device function", Symptom::NoKernel),
    ("invaliddevicefunction", Symptom::NoKernel),
    ("named symbol not found", Symptom::NoKernel),
    ("no kernel named", Symptom::NoKernel),
    ("cannot find symbol", Symptom::NoKernel),
    ("unsupported toolchain", Symptom::OldDriver),
    ("unsupported_ptx_version", Symptom::OldDriver),
    ("unsupportedptxversion", Symptom::OldDriver),
    ("driver version is insufficient", Symptom::OldDriver),
    ("insufficientdriver", Symptom::OldDriver),
    ("driver on your system is too old", Symptom::OldDriver),
    ("device kernel image is invalid", Symptom::BadImage),
    ("error_invalid_image", Symptom::BadImage),
    ("error_invalid_ptx", Symptom::BadImage),
    ("unspecified launch failure", Symptom::Trap),
    ("errorlaunchfailure", Symptom::Trap),
    ("error_launch_failed", Symptom::Trap),
    ("an illegal instruction was encountered", Symptom::Trap),
];

/// In a message, a kernel's name follows these words.
const BEFORE_KERNEL: [&str; 5] = [
    "kernel named ",
    "with name: ",
    "kernel '",
    "kernel \"",
    "kernel `",
];

impl Symptom {
    /// Returns its name for scripts.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoCode => "no-code",
            Self::NoKernel => "no-kernel",
            Self::OldDriver => "old-driver",
            Self::BadImage => "bad-image",
            Self::Trap => "trap",
        }
    }

    /// Returns what it means, as a clause.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::NoCode => "a library has no code for this GPU",
            Self::NoKernel => "a library lacks a kernel for this GPU",
            Self::OldDriver => "the driver is older than a library needs",
            Self::BadImage => "a library's code is damaged, or is not for this GPU or driver",
            Self::Trap => {
                "a kernel has failed, by a fault of its own or as `thin --used` made it hollow"
            }
        }
    }
}

/// An error message, or the name of a kernel, that a user has pasted.
pub struct PastedError {
    /// What it says is wrong, if it is a message that is known.
    pub symptom: Option<Symptom>,
    /// The mangled names in it. Some may be those of host functions.
    pub(super) mangled: BTreeSet<Name>,
    /// Where there are none, what may be a kernel's name as `--kernel` takes it.
    pub(super) patterns: Vec<String>,
    text: String,
}

impl PastedError {
    /// Reads `text`.
    pub fn parse(text: &str) -> Self {
        // A terminal or a mail may have wrapped the message.
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let lower = text.to_ascii_lowercase();
        let known = PHRASES.iter().find(|(phrase, _)| lower.contains(phrase));
        let symptom = known.map(|&(_, symptom)| symptom);

        let words = text.split(|letter| !is_in_name(letter));
        let mangled = words.filter(|word| word.starts_with("_Z"));
        let mangled: BTreeSet<Name> = mangled.map(Name::from).collect();

        let mut patterns = Vec::new();
        if mangled.is_empty() {
            patterns.extend(announced_kernel(&text, &lower));
            if patterns.is_empty() && symptom.is_none() {
                patterns.push(text.clone());
            }
        }
        Self {
            symptom,
            mangled,
            patterns,
            text,
        }
    }

    /// Returns whether it may name a kernel.
    pub fn names_kernel(&self) -> bool {
        !self.mangled.is_empty() || !self.patterns.is_empty()
    }

    /// Returns whether a path in it, as in a traceback, leads through a folder of this name.
    pub(super) fn has_folder(&self, name: &Name) -> bool {
        self.text.contains(&format!("/{name}/")) || self.text.contains(&format!("\\{name}\\"))
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '$'
}

fn announced_kernel(text: &str, lower: &str) -> Option<String> {
    for before in BEFORE_KERNEL {
        if let Some(position) = lower.find(before) {
            let rest = &text[position + before.len()..];
            let mut words = rest.split(|letter| !is_in_name(letter) && letter != ':');
            return words.find(|word| !word.is_empty()).map(String::from);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_message_is_known_and_names_no_kernel() {
        let error =
            PastedError::parse("CUDA error: no kernel image is\r\n  available for execution");
        assert_eq!(error.symptom, Some(Symptom::NoCode));
        assert!(!error.names_kernel());
    }

    #[test]
    fn a_kernel_is_taken_from_a_message_or_stands_alone() {
        let error = PastedError::parse("No kernel named _ZTS5Scale was found");
        assert_eq!(error.mangled, BTreeSet::from(["_ZTS5Scale".into()]));

        for (text, pattern) in [
            ("Cannot find Symbol with name: fill\n", "fill"),
            ("größer: launch of kernel 'ns::fill' failed", "ns::fill"),
            (" gemm<float, 128> ", "gemm<float, 128>"),
        ] {
            assert_eq!(PastedError::parse(text).patterns, [pattern]);
        }
    }
}
