//! What compilers wrote before today's containers: CUDA up to 2, and AMD's HCC.

use super::{Candidate, Container, Contents, Format, Hidden, bundle, whole};
use crate::Result;
use crate::bytes::HEAD_SIZE;
use crate::host::Object;

/// The section in which HCC keeps its device code.
const HCC_SECTION: &str = ".kernel";
/// A cubin as text starts so, and goes on with its target and a closing brace.
const CUBIN_START: &str = "architecture {";

impl Format {
    /// Finds both kinds of early device code.
    pub(super) const EARLY: Self = Self {
        find: Some(find_hcc),
        hidden: Some(Hidden {
            needle: b"architecture {sm_",
            decode: |candidate| Ok(decode_text_cubin(candidate)),
        }),
        ..Self::UNDECODED
    };
}

fn find_hcc(object: &Object, contents: &mut Contents) -> Result<()> {
    for index in object.sections_named(HCC_SECTION) {
        let mut rest = object.section_data(index);
        if rest.starts_with(b"HSA BRIG")? {
            let container = whole::container(Format::UNDECODED, "hsa-brig", rest);
            contents.add_placed(container, object, index);
            continue;
        }

        while rest.starts_with(bundle::MAGIC)? {
            let mut container = bundle::decode(&rest)?;
            let size = container.stored.as_ref().unwrap_or(&rest).len();
            rest = rest.skip(rest.skip_zeros(size)?);
            container.hidden = true;
            contents.add_placed(container, object, index);
        }
    }
    Ok(())
}

fn decode_text_cubin(candidate: &Candidate) -> Option<Container> {
    let text = whole::text_at(candidate)?;
    let head = String::from_utf8(text.head(HEAD_SIZE).ok()?).ok()?;
    let (target, rest) = head.strip_prefix(CUBIN_START)?.split_once('}')?;
    if !rest.trim_start().starts_with("abiversion") {
        return None;
    }
    Some(candidate.place(whole::container(Format::UNDECODED, target, text)))
}
