//! Which toolchain is calling.
//!
//! The three bundlers store one target id in three ways, and each reads only some.

use std::path::Path;

use fatbundle_format::gpu::{Parts, is_processor};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::system;

const VARIABLE: &str = "FATBUNDLE_DIALECT";
const INTEL_DRIVERS: [&str; 4] = ["icx", "icpx", "ifx", "dpcpp"];

/// The first LLVM that demands four-field triples and numbers HIP as 4.
const FIRST_NEW_LLVM: u32 = 21;

/// The number of fields in a triple that has an environment.
const FULL_TRIPLE: usize = 4;

/// The toolchain whose spellings are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Intel's DPC++, which stores ids as they are given.
    Intel,
    /// LLVM up to version 20.
    Llvm19,
    /// LLVM from version 21 on.
    Llvm22,
    /// LLVM 22's ids, except where another choice is read by more tools.
    Unknown,
}

impl Dialect {
    /// Chooses by the variable, then by arguments that only Intel's tools know, then by our own
    /// name, and then by the caller's.
    pub fn choose(has_intel_arguments: bool) -> Result<Self> {
        match std::env::var(VARIABLE).unwrap_or_default().as_str() {
            "intel" => Ok(Self::Intel),
            "llvm19" => Ok(Self::Llvm19),
            "llvm22" => Ok(Self::Llvm22),
            "" if has_intel_arguments => Ok(Self::Intel),
            "" => Ok(of_process().unwrap_or(Self::Unknown)),
            other => {
                let cause = format!("{VARIABLE} is `{}`", Name::from(other));
                Err(Error::refused(cause).hint("set it to intel, llvm19 or llvm22"))
            }
        }
    }

    /// Returns `id` as the bundler of this dialect would store it.
    pub fn stored_id(self, id: &Name) -> Name {
        if self == Self::Intel {
            return id.clone();
        }

        let text = id.text();
        let TypedId { mut triple, device } = TypedId::split(&text);
        let parts = Parts::of_name(id);
        let model = parts.prefix;
        let is_amd = parts.os == "amdhsa";

        // LLVM 22 takes a processor in the environment's place for an environment, and for AMD then
        // drops it.
        let device_is_environment = self == Self::Llvm22
            && triple.len() == FULL_TRIPLE - 1
            && !device.is_empty()
            && !is_amd
            && parts.features.is_empty();
        if device_is_environment {
            name_empty_fields(&mut triple);
            return format!("{model}-{}-{device}-", triple.join("-")).into();
        }

        if triple.len() < FULL_TRIPLE {
            return format!("{model}-{}--{device}", triple.join("-")).into();
        }
        if self != Self::Llvm19 {
            name_empty_fields(&mut triple);
            if is_amd {
                triple[FULL_TRIPLE - 1] = "";
            }
        }
        format!("{model}-{}-{device}", triple.join("-")).into()
    }
}

/// What follows the model in a target id, as the user typed it.
struct TypedId<'a> {
    /// The fields of the triple, of which there are up to four.
    triple: Vec<&'a str>,
    /// The processor and its features.
    device: &'a str,
}

impl<'a> TypedId<'a> {
    fn split(id: &'a str) -> Self {
        let without_features = id.split(':').next().unwrap_or_default();
        let model_and_triple: Vec<&str> = without_features
            .split('-')
            .take(1 + FULL_TRIPLE)
            .take_while(|field| !is_processor(field))
            .collect();
        let length = model_and_triple.join("-").len();
        Self {
            triple: model_and_triple[1..].to_vec(),
            device: id[length..].strip_prefix('-').unwrap_or_default(),
        }
    }
}

fn name_empty_fields(triple: &mut [&str]) {
    for field in triple {
        if field.is_empty() {
            *field = "unknown";
        }
    }
}

fn of_process() -> Option<Dialect> {
    if let Some(own_name) = std::env::args_os().next()
        && let Some(dialect) = of_program(own_name.as_ref())
    {
        return Some(dialect);
    }
    of_program(&system::parent_program()?)
}

fn of_program(path: &Path) -> Option<Dialect> {
    let text = path.to_string_lossy().to_lowercase().replace('\\', "/");
    let (folder, name) = text.rsplit_once('/').unwrap_or(("", &text));

    let is_intel_driver = INTEL_DRIVERS.iter().any(|driver| name.starts_with(driver));
    if is_intel_driver || folder.ends_with("bin/compiler") || folder.ends_with("bin-llvm") {
        return Some(Dialect::Intel);
    }
    if llvm_version(folder, name)? < FIRST_NEW_LLVM {
        Some(Dialect::Llvm19)
    } else {
        Some(Dialect::Llvm22)
    }
}

/// Returns the version in a name such as `clang-22`, or else in a folder such as `llvm-22`.
fn llvm_version(folder: &str, name: &str) -> Option<u32> {
    if (name.starts_with("clang") || name.starts_with("llvm"))
        && let Some((_, suffix)) = name.rsplit_once('-')
        && let Some(version) = leading_number(suffix)
    {
        return Some(version);
    }
    let (_, suffix) = folder.rsplit_once("/llvm-")?;
    leading_number(suffix)
}

fn leading_number(text: &str) -> Option<u32> {
    let digits = text.split(|letter: char| !letter.is_ascii_digit()).next()?;
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;
    use super::of_program;

    #[test]
    fn the_caller_shows_in_its_path() {
        let cases = [
            ("/opt/oneapi/bin/compiler/clang++", Some(Intel)),
            ("/usr/lib/llvm-19/bin/clang", Some(Llvm19)),
            ("/usr/bin/clang-22", Some(Llvm22)),
            ("/usr/bin/make", None),
            ("clang-offload-bundler-18", Some(Llvm19)),
        ];
        for (path, expected) in cases {
            assert_eq!(of_program(path.as_ref()), expected, "{path}");
        }
    }

    #[test]
    fn no_dialect_loses_the_processor_or_doubles_the_id() {
        for dialect in [Llvm19, Llvm22, Unknown] {
            assert_eq!(
                dialect.stored_id(&"hip-amdgcn-amd-amdhsa-gfx90a:xnack-".into()),
                "hip-amdgcn-amd-amdhsa--gfx90a:xnack-"
            );
            assert_eq!(
                dialect.stored_id(&"host-x86_64-unknown-linux-gnu-".into()),
                "host-x86_64-unknown-linux-gnu-"
            );
        }
    }
}
