//! Which toolchain is calling. The three bundlers store one target id in three ways, and each reads only some.

use fatbundle_format::target::{Parts, is_processor};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::system;

const VARIABLE: &str = "FATBUNDLE_DIALECT";
/// The first LLVM that demands four-field triples and numbers HIP as 4.
const FIRST_NEW_LLVM: u32 = 21;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Intel,
    Llvm19,
    Llvm22,
    /// LLVM 22's ids, except where another choice is read by more tools.
    Unknown,
}

fn of_program(path: &std::path::Path) -> Option<Dialect> {
    let text = path.to_string_lossy().to_lowercase().replace('\\', "/");
    let (folder, name) = text.rsplit_once('/').unwrap_or(("", &text));
    if ["icx", "icpx", "ifx", "dpcpp"]
        .iter()
        .any(|driver| name.starts_with(driver))
        || folder.ends_with("bin/compiler")
        || folder.ends_with("bin-llvm")
    {
        return Some(Dialect::Intel);
    }
    let number = |text: &str| {
        text.split(|letter: char| !letter.is_ascii_digit())
            .next()?
            .parse::<u32>()
            .ok()
    };
    let own_version = name
        .rsplit_once('-')
        .filter(|_| name.starts_with("clang") || name.starts_with("llvm"))
        .and_then(|(_, version)| number(version));
    let version = own_version.or_else(|| number(folder.rsplit_once("/llvm-")?.1))?;
    Some(if version < FIRST_NEW_LLVM {
        Dialect::Llvm19
    } else {
        Dialect::Llvm22
    })
}

impl Dialect {
    /// By the variable, then by arguments that only Intel's tools know, then by our own name, then by the caller's.
    pub fn choose(has_intel_arguments: bool) -> Result<Self> {
        match std::env::var(VARIABLE).unwrap_or_default().as_str() {
            "intel" => Ok(Self::Intel),
            "llvm19" => Ok(Self::Llvm19),
            "llvm22" => Ok(Self::Llvm22),
            "" if has_intel_arguments => Ok(Self::Intel),
            "" => {
                let own = std::env::args_os()
                    .next()
                    .and_then(|program| of_program(program.as_ref()));
                Ok(own
                    .or_else(|| of_program(&system::parent_program()?))
                    .unwrap_or(Self::Unknown))
            }
            other => Err(
                Error::refused(format!("{VARIABLE} is `{}`", Name::from(other)))
                    .hint("set it to intel, llvm19 or llvm22"),
            ),
        }
    }

    pub fn stored_id(self, id: &Name) -> Name {
        if self == Self::Intel {
            return id.clone();
        }
        let (text, parts) = (id.text(), Parts::of_name(id));
        let (triple, device) = as_typed(&text);
        let (model, is_amd) = (parts.prefix, parts.os == "amdhsa");
        // LLVM 22 takes a processor in the environment's place for an environment, and for AMD then drops it.
        let keeps_it_there = self == Self::Llvm22
            && triple.len() == 3
            && !device.is_empty()
            && !is_amd
            && parts.features.is_empty();
        let fields: Vec<&str> = triple
            .iter()
            .map(|field| if field.is_empty() { "unknown" } else { field })
            .collect();
        match triple.len() {
            _ if keeps_it_there => format!("{model}-{}-{device}-", fields.join("-")),
            4 if self != Self::Llvm19 => {
                format!(
                    "{model}-{}-{}-{device}",
                    fields[..3].join("-"),
                    if is_amd { "" } else { fields[3] }
                )
            }
            4 => format!("{model}-{}-{device}", triple.join("-")),
            _ => format!("{model}-{}--{device}", triple.join("-")),
        }
        .into()
    }
}

/// The fields of an id's triple, of which there are up to four, and all that follows them.
fn as_typed(id: &str) -> (Vec<&str>, &str) {
    let fields = id.split(':').next().unwrap_or_default().split('-');
    let model_and_triple: Vec<&str> = fields
        .take(5)
        .take_while(|field| !is_processor(field))
        .collect();
    let length = model_and_triple.join("-").len();
    (
        model_and_triple[1..].to_vec(),
        id[length..].strip_prefix('-').unwrap_or_default(),
    )
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;
    use super::of_program;

    #[test]
    fn the_caller_shows_in_its_path() {
        let paths = [
            "/opt/oneapi/bin/compiler/clang++",
            "/usr/lib/llvm-19/bin/clang",
            "/usr/bin/clang-22",
            "/usr/bin/make",
            "clang-offload-bundler-18",
        ];
        assert!(
            paths.map(|path| of_program(path.as_ref()))
                == [Some(Intel), Some(Llvm19), Some(Llvm22), None, Some(Llvm19)]
        );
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
