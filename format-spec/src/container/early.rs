//! What compilers wrote before today's containers: CUDA up to 2, and AMD's HCC.

use super::whole::{text_at, whole};
use super::{Container, Contents, Format, Hidden, bundle};
use crate::Result;
use crate::host::Object;

const CUBIN_START: &str = "architecture {";

impl Format {
    pub(super) const EARLY: Self = Self {
        find: Some(find_hcc),
        hidden: Some(Hidden {
            needle: b"architecture {sm_",
            decode: decode_text_cubin,
        }),
        ..Self::UNDECODED
    };
}

fn find_hcc(object: &Object, contents: &mut Contents) -> Result<()> {
    for index in object.sections_named(".kernel") {
        let data = object.section_data(index);
        if data.starts_with(b"HSA BRIG")? {
            contents
                .containers
                .push(whole(Format::UNDECODED, "hsa-brig", data).placed(object, index));
            continue;
        }
        let mut rest = data;
        while rest.starts_with(bundle::MAGIC)? {
            let container = bundle::decode(&rest)?;
            rest = rest.skip(
                rest.skip_zeros(
                    container
                        .stored
                        .as_ref()
                        .map_or(rest.len(), |stored| stored.len()),
                )?,
            );
            contents.containers.push(Container {
                hidden: true,
                ..container.placed(object, index)
            });
        }
    }
    Ok(())
}

fn decode_text_cubin(object: &Object, section: usize, offset: u64) -> Option<Container> {
    let text = text_at(object, section, offset)?;
    let head = String::from_utf8(text.head(64).ok()?).ok()?;
    let (target, rest) = head.strip_prefix(CUBIN_START)?.split_once('}')?;
    rest.trim_start()
        .starts_with("abiversion")
        .then(|| whole(Format::UNDECODED, target, text).placed(object, section))
}
