//! How `ptxas` is to compile a fatbin's PTX, so that the result is the driver's.

use fatbundle_format::container::cuda::{self, EntryHeader};
use fatbundle_format::{Image, Kind, Name};

/// The program that compiles PTX.
pub const ASSEMBLER: &str = "ptxas";
/// The program that links cubins.
pub const LINKER: &str = "nvlink";

/// The options that only shape the code. A file's own text must not make a program read or write
/// other files.
const SHAPING_OPTIONS: &str = "O O0 O1 O2 O3 opt-level Ofc Ofast-compile maxrregcount maxntid \
    minnctapersm fmad g device-debug lineinfo generate-line-info c compile-only ewp \
    extensible-whole-program dlcm def-load-cache dscm def-store-cache flcm force-load-cache fscm \
    force-store-cache allow-expensive-optimizations register-usage-level position-independent-code \
    pic dont-merge-basicblocks no-bb-merge return-at-end ret-end preserve-relocs \
    disable-optimizer-constants disable-optimizer-consts override-directive-values sp-bounds-check";
/// The options that change only what it prints.
const PRINTING_OPTIONS: &str = "v verbose w disable-warnings Werror warning-as-error warn-spills \
    warn-on-spills warn-lmem-usage warn-on-local-memory-usage warn-double-usage \
    warn-on-double-precision-use suppress-stack-size-warning";

/// The options that a fatbin's entry states for its PTX.
#[derive(Default)]
pub struct StoredOptions {
    /// The words that `ptxas` is given.
    pub passed: Vec<String>,
    /// The options that may change the code, and are not known to be safe.
    pub left_out: Vec<Name>,
}

impl StoredOptions {
    /// Returns the options of `image`, which has none unless it is PTX.
    pub fn of(image: &Image) -> Self {
        if !is_ptx(image) {
            return Self::default();
        }
        Self::parse(&String::from_utf8_lossy(&cuda::jit_options(image)))
    }

    fn parse(text: &str) -> Self {
        let mut words: Vec<&str> = text.split([' ', '\t', '\0']).collect();
        words.retain(|word| !word.is_empty());

        let mut options = Self::default();
        for option in words.chunk_by(|_, next| !next.starts_with('-')) {
            let is_plain = option.len() <= 2 && option.iter().all(|word| is_plain(word));
            if is_plain && is_among(option[0], SHAPING_OPTIONS) {
                options.passed.extend(option.iter().map(|&it| it.into()));
            } else if !is_among(option[0], PRINTING_OPTIONS) {
                options.left_out.push(option.join(" ").into());
            }
        }
        options
    }
}

/// Returns whether the fatbin's entry says that `image` is PTX.
pub fn is_ptx(image: &Image) -> bool {
    EntryHeader::of(image).is_some_and(|entry| entry.kind() == Kind::Ptx)
}

fn is_among(option: &str, names: &str) -> bool {
    let name = option.trim_start_matches('-').split('=').next();
    option.starts_with('-') && names.split_whitespace().any(|known| Some(known) == name)
}

fn is_plain(word: &str) -> bool {
    let mut bytes = word.bytes();
    bytes.all(|byte| byte.is_ascii_alphanumeric() || b"-=,".contains(&byte))
}

/// Returns the flags for compiling `ptx`, to the input of a device link if that `is_relocatable`.
pub fn flags(ptx: &Image, is_relocatable: bool) -> Vec<String> {
    let mut flags = StoredOptions::of(ptx).passed;
    flags.retain(|flag| flag != "-c" && flag != "--compile-only");
    if is_relocatable {
        flags.push("--compile-only".into());
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_shape_the_code_are_passed_on() {
        let options = StoredOptions::parse(
            "x -O3 -maxrregcount=64 -v -o /tmp/a --fmad false --options-file f -g ../b\0",
        );
        assert_eq!(
            options.passed,
            ["-O3", "-maxrregcount=64", "--fmad", "false"]
        );
        assert_eq!(
            options.left_out,
            ["x", "-o /tmp/a", "--options-file f", "-g ../b"]
        );
    }
}
