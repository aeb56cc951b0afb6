//! The names of the files that an extraction writes.

use fatbundle_format::image::Details;
use fatbundle_format::{Kind, Name};
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::{Entry, wording};

/// The name of a host's file starts so, and that of an image with its index and a dash.
pub(super) const HOST_PREFIX: &str = "host-";

/// The text of a SPIR-V module has the module's name with this ending.
pub(super) const TEXT_SUFFIX: &str = "asm";

const LONGEST_OWNER: usize = 40;
const LONGEST_TARGET: usize = 40;
const LONGEST_KERNEL: usize = 60;

/// Names the images of one file.
pub(super) struct ImageNames<'a> {
    source: &'a Name,
    /// Every index has so many digits, so that the files sort in their order.
    digits: usize,
}

impl<'a> ImageNames<'a> {
    /// Starts for the file `source`, which has this many images.
    pub fn new(source: &'a Name, images: usize) -> Self {
        Self {
            source,
            digits: images.saturating_sub(1).to_string().len(),
        }
    }

    /// Returns a name of the index, the member or file, the target, and the kernel if it has one.
    pub fn of(&self, entry: Entry, details: &Details) -> String {
        let owner = entry.member().unwrap_or(self.source).text();
        let mut words = vec![
            safe_part(stem(&owner), LONGEST_OWNER),
            safe_part(&entry.target().short(), LONGEST_TARGET),
        ];
        if let [only] = &details.kernels[..] {
            let kernel = wording::demangle(&only.name);
            words.push(safe_part(unqualified(&kernel), LONGEST_KERNEL));
        }
        words.retain(|word| !word.is_empty());

        format!(
            "{:0digits$}-{}.{}",
            entry.index,
            words.join("-"),
            details.kind.extension(),
            digits = self.digits
        )
    }
}

/// Returns a file's name without its folders and extensions.
fn stem(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = name.split('.').find(|part| !part.is_empty());
    stem.unwrap_or_default()
}

/// Returns a function's name without its namespaces, template arguments and parameters.
fn unqualified(demangled: &str) -> &str {
    let qualified = demangled.split(['<', '(']).next().unwrap_or_default();
    qualified.rsplit("::").next().unwrap_or_default()
}

/// Returns whether an extraction could have written a file of this name.
pub(super) fn is_ours(name: &str) -> bool {
    let index = name.split_once('-').map(|(first, _)| first.parse::<u32>());
    name.starts_with(HOST_PREFIX) || matches!(index, Some(Ok(_)))
}

/// Returns the name of the SPIR-V module, if `name` is that of a module's text.
pub(super) fn module_of_text(name: &str) -> Option<&str> {
    let module = name.strip_suffix(TEXT_SUFFIX)?;
    module.ends_with(Kind::Spirv.extension()).then_some(module)
}
