//! The GPU that a file's or folder's name mentions, as in `Kernels-gfx90a.co` or `fmhaSm100f.cubin`.

use std::fmt;
use std::ops::Range;

use super::{Gpu, Nvidia, amd};

/// How AMD's names start.
const AMD_PREFIX: &str = "gfx";
/// How NVIDIA's names start.
const NVIDIA_PREFIX: &str = "sm";
/// In the name of a family, as in `gfx11xx`, this stands for any digit or letter.
const WILDCARD: char = 'x';
/// How the name of a generic target ends.
const GENERIC_SUFFIX: &str = "-generic";
/// The longest version that stands before that ending is one like `10-3`.
const LONGEST_GENERIC_VERSION: usize = 4;

/// A GPU or a family of GPUs, as a name spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    /// A compute capability, with its suffix.
    Nvidia(Nvidia),
    /// A processor such as `gfx90a`, a generic target, or a family such as `gfx110x`.
    Amd(String),
}

impl Label {
    /// Returns the last label in `name`, with the bytes that spell it.
    pub fn find(name: &str) -> Option<(Self, Range<usize>)> {
        let bytes = name.as_bytes();
        for start in (0..bytes.len()).rev() {
            let rest = &bytes[start..];
            let found = match bytes[start].to_ascii_lowercase() {
                b'g' => amd_label(rest),
                b's' if starts_word(bytes, start) => nvidia_label(rest),
                _ => None,
            };
            if let Some((label, len)) = found {
                return Some((label, start..start + len));
            }
        }
        None
    }

    /// Returns the label that names the processor of `code`. Intel's GPUs have none.
    pub fn of(code: &Gpu) -> Option<Self> {
        match code {
            Gpu::Nvidia(code) => Some(Self::Nvidia(*code)),
            Gpu::Amd(code) => Some(Self::Amd(code.processor.clone())),
            Gpu::Intel(_) => None,
        }
    }

    /// Returns the one GPU or generic target that it names. A family is none.
    pub fn gpu(&self) -> Option<Gpu> {
        match self {
            Self::Nvidia(gpu) => Some(Gpu::Nvidia(*gpu)),
            Self::Amd(name) if name[AMD_PREFIX.len()..].contains(WILDCARD) => None,
            Self::Amd(name) => Gpu::of_id(name, &[]),
        }
    }

    /// Returns whether it names a GPU of the maker of `gpu`.
    pub fn has_maker_of(&self, gpu: &Gpu) -> bool {
        matches!(
            (self, gpu),
            (Self::Nvidia(_), Gpu::Nvidia(_)) | (Self::Amd(_), Gpu::Amd(_))
        )
    }

    /// Returns whether a file with this label may hold machine code that `gpu` runs.
    ///
    /// This errs towards yes: a file for `sm_86` may hold code for `sm_80`.
    pub fn may_serve(&self, gpu: &Gpu) -> bool {
        match (self, gpu) {
            (Self::Nvidia(label), Gpu::Nvidia(gpu)) if label.suffix == Some('a') => {
                label.version == gpu.version
            }
            (Self::Nvidia(label), Gpu::Nvidia(gpu)) => label.version / 10 == gpu.version / 10,
            (Self::Amd(label), Gpu::Amd(gpu)) => {
                let generic = amd::processor(&gpu.processor).and_then(|row| row.generic);
                is_in_family(&gpu.processor, label) || generic == Some(label)
            }
            _ => false,
        }
    }

    /// Returns whether some GPU could be meant by both labels.
    pub fn overlaps(&self, other: &Self) -> bool {
        self == other
            || other.gpu().is_some_and(|gpu| self.may_serve(&gpu))
            || self.gpu().is_some_and(|gpu| other.may_serve(&gpu))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvidia(gpu) => Gpu::Nvidia(*gpu).fmt(f),
            Self::Amd(name) => f.write_str(name),
        }
    }
}

fn is_in_family(processor: &str, family: &str) -> bool {
    let mut pairs = processor.chars().zip(family.chars());
    processor.len() == family.len()
        && pairs.all(|(own, wanted)| own == wanted || wanted == WILDCARD)
}

/// The `sm` in `fmhaSm90` starts a word, and that in `prism90` does not.
fn starts_word(name: &[u8], start: usize) -> bool {
    let Some(before) = name[..start].last() else {
        return true;
    };
    !before.is_ascii_alphabetic() || (before.is_ascii_lowercase() && name[start] == b'S')
}

fn strip_prefix<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start
        .eq_ignore_ascii_case(prefix.as_bytes())
        .then_some(rest)
}

fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// Returns the label that `text` starts with, and its length.
fn nvidia_label(text: &[u8]) -> Option<(Label, usize)> {
    let mut rest = strip_prefix(text, NVIDIA_PREFIX)?;
    if let [b'_' | b'-', after @ ..] = rest {
        rest = after;
    }
    let (digits, mut rest) = rest.split_at(count_digits(rest));
    if !(2..=3).contains(&digits.len()) {
        return None;
    }
    let version = std::str::from_utf8(digits).ok()?.parse().ok()?;

    let mut suffix = None;
    if let [letter @ (b'a' | b'f'), after @ ..] = rest
        && !after.first().is_some_and(u8::is_ascii_lowercase)
    {
        suffix = Some(char::from(*letter));
        rest = after;
    }
    let label = Label::Nvidia(Nvidia { version, suffix });
    Some((label, text.len() - rest.len()))
}

/// Returns the label that `text` starts with, and its length.
///
/// A processor has three characters, or four from `gfx1000` on. MIOpen appends a number to them.
fn amd_label(text: &[u8]) -> Option<(Label, usize)> {
    let rest = strip_prefix(text, AMD_PREFIX)?;
    let (major_digits, whole) = match rest.first()? {
        b'6'..=b'9' => (1, 3),
        b'1' => (2, 4),
        _ => return None,
    };
    if count_digits(rest) < major_digits {
        return None;
    }

    let generic = generic_len(rest);
    let len = generic.unwrap_or_else(|| {
        let characters = rest.iter().take(whole);
        characters
            .take_while(|&&byte| is_part_of_processor(byte))
            .count()
    });
    let mut name = AMD_PREFIX.to_owned() + &String::from_utf8_lossy(&rest[..len]).to_lowercase();
    // `gfx11` is the family `gfx11xx`.
    name.extend(std::iter::repeat_n(WILDCARD, whole.saturating_sub(len)));
    Some((Label::Amd(name), AMD_PREFIX.len() + len))
}

fn is_part_of_processor(byte: u8) -> bool {
    byte.is_ascii_hexdigit() || char::from(byte).eq_ignore_ascii_case(&WILDCARD)
}

/// Returns the length of the `11-generic` or `9-4-generic` that `text` starts with.
fn generic_len(text: &[u8]) -> Option<usize> {
    for len in 1..=LONGEST_GENERIC_VERSION {
        let (version, rest) = text.split_at_checked(len)?;
        let is_version = version
            .iter()
            .all(|&byte| byte.is_ascii_digit() || byte == b'-');
        if is_version && strip_prefix(rest, GENERIC_SUFFIX).is_some() {
            return Some(len + GENERIC_SUFFIX.len());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(name: &str) -> Option<String> {
        Label::find(name).map(|(label, _)| label.to_string())
    }

    fn may_serve(name: &str, gpu: &str) -> bool {
        let (label, _) = Label::find(name).unwrap();
        label.may_serve(&Gpu::of_id(gpu, &[]).unwrap())
    }

    #[test]
    fn shipped_names_give_their_gpus() {
        for (name, expected) in [
            ("Kernels.so-000-gfx90a-xnack+.hsaco", "gfx90a"),
            ("TensileLibrary_lazy_gfx1100.dat", "gfx1100"),
            ("gfx90878.HIP.fdb.txt", "gfx908"),
            ("gfx90a6e.kdb", "gfx90a"),
            ("gfx1030_36.db.txt", "gfx1030"),
            ("amd-gfx11xx", "gfx11xx"),
            ("blas_gfx110X.kpack", "gfx110x"),
            ("torch_gfx11.kpack", "gfx11xx"),
            ("k-gfx10-3-generic.co", "gfx10-3-generic"),
            ("fmhaSm103aKernel_Qkv.cubin", "sm_103a"),
            ("Bmm_dynB_sm100f.cubin", "sm_100f"),
            ("cutlass_sm80_gemm.SM_86.cubin", "sm_86"),
            ("sm90attention.cubin", "sm_90"),
        ] {
            assert_eq!(label(name).as_deref(), Some(expected), "{name}");
        }
    }

    #[test]
    fn other_names_give_none() {
        for name in [
            "prism90.cubin",
            "asm64.o",
            "sm3.so",
            "sm2024",
            "libgfx.so",
            "gfx2d",
            "gfx1",
            "é",
        ] {
            assert_eq!(label(name), None, "{name}");
        }
    }

    #[test]
    fn a_label_may_serve_its_family() {
        assert!(may_serve("sm86", "sm_80"));
        assert!(!may_serve("sm86", "sm_90"));
        assert!(!may_serve("sm100a", "sm_103"));
        assert!(may_serve("gfx11xx", "gfx1151"));
        assert!(!may_serve("gfx110x", "gfx1151"));
        assert!(may_serve("gfx11-generic", "gfx1101"));
        assert!(!may_serve("gfx1100", "gfx1101"));
        assert!(!may_serve("gfx90a", "sm_90"));
    }
}
