//! How `ptxas` is to compile a fatbin's PTX, so that the result is the driver's.

use fatbundle_format::container::cuda::{self, EntryHeader};
use fatbundle_format::{Image, Kind, Name};

pub const ASSEMBLER: &str = "ptxas";
pub const LINKER: &str = "nvlink";

/// The options that only shape the code. A file's own text must not make a program read or write other files.
const HARMLESS: &str = "O O0 O1 O2 O3 opt-level Ofc Ofast-compile maxrregcount maxntid minnctapersm fmad g device-debug \
    lineinfo generate-line-info c compile-only ewp extensible-whole-program dlcm def-load-cache dscm def-store-cache \
    flcm force-load-cache fscm force-store-cache allow-expensive-optimizations register-usage-level \
    position-independent-code pic dont-merge-basicblocks no-bb-merge return-at-end ret-end preserve-relocs \
    disable-optimizer-constants disable-optimizer-consts override-directive-values sp-bounds-check";
/// These change only what it prints.
const IDLE: &str = "v verbose w disable-warnings Werror warning-as-error warn-spills warn-on-spills warn-lmem-usage \
    warn-on-local-memory-usage warn-double-usage warn-on-double-precision-use suppress-stack-size-warning";

/// The options that an entry states, as those that are passed on and those that are not.
pub fn stored_options(ptx: &Image) -> (Vec<String>, Vec<Name>) {
    sorted_out(&String::from_utf8_lossy(&if is_ptx(ptx) {
        cuda::jit_options(ptx)
    } else {
        Vec::new()
    }))
}

fn is_ptx(image: &Image) -> bool {
    EntryHeader::of(image).is_some_and(|entry| entry.kind() == Kind::Ptx)
}

fn sorted_out(text: &str) -> (Vec<String>, Vec<Name>) {
    let words = Vec::from_iter(
        text.split([' ', '\t', '\0'])
            .filter(|word| !word.is_empty()),
    );
    let (mut passed, mut left_out) = (Vec::new(), Vec::new());
    for option in words.chunk_by(|_, next| !next.starts_with('-')) {
        let name = option[0]
            .strip_prefix('-')
            .and_then(|rest| rest.trim_start_matches('-').split('=').next());
        let is_in = |list: &str| list.split_whitespace().any(|known| Some(known) == name);
        let is_plain = |word: &&str| {
            word.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-=,".contains(&byte))
        };
        if is_in(HARMLESS) && option.len() <= 2 && option.iter().all(is_plain) {
            passed.extend(option.iter().map(|word| word.to_string()));
        } else if !is_in(IDLE) {
            left_out.push(option.join(" ").into());
        }
    }
    (passed, left_out)
}

/// `None` where the image is no PTX, and needs no compiling.
pub fn flags(image: &Image, is_relocatable: bool) -> Option<Vec<String>> {
    let mut flags = stored_options(image).0;
    flags.retain(|flag| flag != "-c" && flag != "--compile-only");
    flags.extend(is_relocatable.then(|| "--compile-only".into()));
    is_ptx(image).then_some(flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_shape_the_code_are_passed_on() {
        let (passed, left_out) = sorted_out(
            "x -O3 -maxrregcount=64 -v -o /tmp/a --fmad false --options-file f -g ../b\0",
        );
        assert_eq!(passed, ["-O3", "-maxrregcount=64", "--fmad", "false"]);
        assert_eq!(left_out, ["x", "-o /tmp/a", "--options-file f", "-g ../b"]);
    }
}
