//! Intel's offload to its own graphics, which only Intel's linker finishes.

use fatbundle_format::container::Format;
use fatbundle_format::target::Model;

use super::Runtime;
use crate::finding::codes;
use crate::link::{Driver, Linked};
use crate::survey::{Code, Part};
use crate::{Finding, Severity};

pub struct Gfx;

const FIX: &str = "link with xilink";

impl Runtime for Gfx {
    fn model(&self) -> Model {
        Model::Gfx
    }

    fn check_arrival(
        &self,
        linked: &Part,
        member: &Part,
        went_in: Option<bool>,
    ) -> Option<Finding> {
        let message = "it carries GFX code in .gfxobj, but the linked file has no `.gfx bin`: Microsoft's linker drops it";
        let finding = match went_in {
            _ if !member.has(Format::GFX_OBJECT) || linked.has(Format::GFX_BINARY) => return None,
            Some(false) => return None,
            Some(true) => codes::GFX_MISSING.says(message),
            None => codes::GFX_MISSING
                .says(format!(
                    "{message}; whether this member was linked does not show"
                ))
                .rated(Severity::Undecided),
        };
        Some(finding.symbols(member.offered()).fix(FIX))
    }

    fn check_link_input(&self, Linked { link, part, .. }: &Linked, _: &[Linked]) -> Vec<Finding> {
        let is_dropped = part.has(Format::GFX_OBJECT)
            && ![Driver::Classic, Driver::IntelLinker].contains(&link.driver);
        Vec::from_iter(is_dropped.then(|| {
            let message = format!(
                "{} drops .gfxobj, so there will be no `.gfx bin`",
                link.program
            );
            let kernels = part.code_of(Format::GFX_OBJECT).flat_map(Code::kernels);
            codes::LINK_PLAIN_LINKER
                .says(message)
                .symbols(kernels)
                .fix(FIX)
        }))
    }
}
