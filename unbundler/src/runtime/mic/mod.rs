//! Intel's offload runtime for the Xeon Phi, whose device code is a second program of its own.

mod companion;
mod entries;
mod pairing;
mod program;
mod supplied;
mod symbols;

use std::collections::BTreeSet;

use fatbundle_format::gpu::Model;
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;
use fatbundle_format::{Kind, Name, Result};

pub use self::companion::{as_side_file, companion};
pub use self::entries::{offloads, without_build_suffix};
pub use self::pairing::{Pairing, companion_name, companion_of, pair, share_a_symbol};
use super::{Runtime, Scope};
use crate::Finding;
use crate::finding::codes;
use crate::link::{Driver, Linked};
use crate::model::{Entry, Inventory, SideFile, Unit};

/// The options that turn offload off in Intel's classic compilers, and those that turn it on again.
const OFFLOAD_OFF: [&str; 6] = [
    "-qno-offload",
    "-no-offload",
    "-qoffload=none",
    "-offload=none",
    "-Qoffload-",
    "-Qoffload:none",
];
const OFFLOAD_ON: [&str; 2] = ["-qoffload", "-qoffload=mandatory"];

/// The rules of Xeon Phi offload.
pub struct Mic;

/// Returns the companion of `host`, if it has one.
pub(crate) fn side_files(host: &Inventory) -> Vec<SideFile> {
    Vec::from_iter(companion::side_file(host))
}

impl Runtime for Mic {
    fn model(&self) -> Model {
        Model::Mic
    }

    fn launches(&self, object: &Object, _: &Unit) -> Result<BTreeSet<Name>> {
        Ok(k1om::tables(object)?.entries.into_iter().collect())
    }

    fn is_linked_apart(&self) -> bool {
        true
    }

    fn check_image(&self, entry: Entry) -> Option<Finding> {
        if entry.kind() != Some(Kind::Opaque) || entry.image().data.is_empty() {
            return None;
        }
        let finding = codes::IMAGE_TARGET_MISMATCH.says("the MIC image is no K1OM file");
        Some(finding.fix("build the object again"))
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        match scope.inventory.linked() {
            Some(linked) => program::check(scope, linked),
            None => companion::check(scope),
        }
    }

    fn check_arrival(
        &self,
        linked: &Unit,
        member: &Unit,
        went_in: Option<bool>,
    ) -> Option<Finding> {
        if went_in != Some(true) {
            return None;
        }
        program::arrival(linked, member)
    }

    fn check_link_input(&self, item: &Linked, all: &[Linked]) -> Vec<Finding> {
        if !offloads(item.unit) {
            return Vec::new();
        }

        let mut findings = Vec::from_iter(check_driver(item));
        if item.link.driver == Driver::Classic {
            findings.extend(companion::check_member(item.inventory, item.unit));
        } else if let Some(lack) = item.lacks_runtime(all, entries::ACQUIRE, "offload") {
            let fix = "add ofldbegin, ofldend and liboffload, or link with icc, icl or ifort";
            findings.push(lack.fix(fix));
        }
        findings
    }
}

/// Checks that the link makes a MIC image.
fn check_driver(item: &Linked) -> Option<Finding> {
    let link = item.link;
    let finding = match link.driver {
        Driver::Classic if link.has(&OFFLOAD_OFF, &OFFLOAD_ON) => codes::LINK_MISSING_FLAG
            .says("offload is turned off in this link, so no MIC image is made")
            .fix("remove that option"),
        Driver::Classic | Driver::IntelLinker => return None,
        _ => codes::LINK_PLAIN_LINKER
            .says(format!(
                "{} makes no MIC image, and adds neither ofldbegin, ofldend nor liboffload",
                link.program
            ))
            .fix("link with icc, icl or ifort"),
    };
    Some(finding.symbols(item.unit.launched(Model::Mic)))
}
