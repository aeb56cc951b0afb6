//! Intel's offload to its own graphics, which only Intel's linker finishes.

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;

use super::Runtime;
use crate::finding::codes;
use crate::link::{Driver, Linked};
use crate::model::{Entry, Module, Unit};
use crate::{Finding, Severity};

const FIX: &str = "link with xilink";

/// The rules of GFX offload.
pub struct Gfx;

impl Runtime for Gfx {
    fn model(&self) -> Model {
        Model::Gfx
    }

    fn is_linked_apart(&self) -> bool {
        true
    }

    fn runs_from_linked_file(&self, _: Module, entry: Entry) -> bool {
        entry.is_finished() || entry.format() == Format::GFX_BINARY
    }

    fn check_arrival(
        &self,
        linked: &Unit,
        member: &Unit,
        went_in: Option<bool>,
    ) -> Option<Finding> {
        if !member.has(Format::GFX_OBJECT) || linked.has(Format::GFX_BINARY) {
            return None;
        }

        let message = "it carries GFX code in .gfxobj, but the linked file has no `.gfx bin`: \
                       Microsoft's linker drops it";
        let finding = match went_in {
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

    fn check_link_input(&self, item: &Linked, _: &[Linked]) -> Vec<Finding> {
        let is_intels = matches!(item.link.driver, Driver::Classic | Driver::IntelLinker);
        if is_intels || !item.unit.has(Format::GFX_OBJECT) {
            return Vec::new();
        }

        let program = &item.link.program;
        let message = format!("{program} drops .gfxobj, so there will be no `.gfx bin`");
        let kernels = item
            .unit
            .entries_in(Format::GFX_OBJECT)
            .flat_map(Entry::kernels);
        vec![
            codes::LINK_PLAIN_LINKER
                .says(message)
                .symbols(kernels)
                .fix(FIX),
        ]
    }
}
