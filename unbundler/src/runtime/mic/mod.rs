//! Intel's offload runtime for the Xeon Phi, whose device code is a second program of its own.

mod checks;
mod pairing;
mod supplied;

use std::collections::BTreeSet;
use std::sync::Arc;

use fatbundle_format::container::{Container, Format};
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;
use fatbundle_format::target::Model;
use fatbundle_format::{Kind, Name, Result};

pub use self::checks::{offloads, without_build_suffix};
pub use self::pairing::{Pairing, companion_name, companion_of, pair};
use super::{Runtime, Scope};
use crate::finding::codes;
use crate::link::{Driver, Linked};
use crate::survey::{Code, Host, Part};
use crate::tree::Node;
use crate::{Finding, Inventory};

pub struct Mic;

impl Runtime for Mic {
    fn model(&self) -> Model {
        Model::Mic
    }

    fn launches(&self, object: &Object, _: &Node, _: &Host) -> Result<BTreeSet<Name>> {
        Ok(k1om::tables(object)?.entries.into_iter().collect())
    }

    /// Gives the halves in `xMIC.o` or `libxMIC.a` to the host objects that have none of their own.
    fn attach_side_files(&self, inventory: &mut Inventory) {
        let path = Some(companion_of(inventory.path())).filter(|path| {
            crate::io::input::is_file(&inventory.context, path) && !inventory.root.is_linked()
        });
        let Some(Ok(companion)) = path.map(|path| Inventory::open_in(&inventory.context, path))
        else {
            return;
        };
        let is_half = |entry: &crate::Entry| {
            entry.unit.name().is_some() == inventory.archive().is_some()
                && entry.container.format == Format::BARE
                && entry.image.target.model == Model::Mic
        };
        let halves: Vec<_> = companion.entries().filter(is_half).collect();
        let root = Arc::make_mut(&mut inventory.root);
        let hosts: Vec<&mut Node> = if root.is_host() {
            vec![root]
        } else {
            root.members.iter_mut().map(Arc::make_mut).collect()
        };
        let pairings = pair(
            &Vec::from_iter(hosts.iter().map(|host| host.as_member())),
            &Vec::from_iter(halves.iter().map(|half| half.unit.as_member())),
        );
        for (host, pairing) in hosts.into_iter().zip(pairings) {
            if host.is_host() && host.images().all(|image| image.target.model != Model::Mic) {
                let half = pairing.half().map(|half| vec![halves[half].image.clone()]);
                host.containers
                    .extend(half.map(|half| Container::new(Format::MIC_COMPANION, half)));
            }
        }
    }

    fn check_image(&self, code: &Code) -> Option<Finding> {
        (code.kind() == Some(Kind::Opaque) && !code.image.data.is_empty()).then(|| {
            codes::IMAGE_TARGET_MISMATCH
                .says("the MIC image is no K1OM file")
                .fix("build the object again")
        })
    }

    fn check_file(&self, scope: &Scope) -> Result<Vec<Finding>> {
        checks::file(scope.survey, scope.with, scope.strict)
    }

    fn check_arrival(
        &self,
        linked: &Part,
        member: &Part,
        went_in: Option<bool>,
    ) -> Option<Finding> {
        checks::arrival(linked, member).filter(|_| went_in == Some(true))
    }

    fn check_link_input(&self, item: &Linked, all: &[Linked]) -> Vec<Finding> {
        let (link, entries) = (item.link, item.part.host.launched(Model::Mic));
        let off = [
            "-qno-offload",
            "-no-offload",
            "-qoffload=none",
            "-offload=none",
            "-Qoffload-",
            "-Qoffload:none",
        ];
        let mut findings = Vec::from_iter(match link.driver {
            _ if !offloads(item.part) => return Vec::new(),
            Driver::Classic if link.has(&off, &["-qoffload", "-qoffload=mandatory"]) => {
                let message = "offload is turned off in this link, so no MIC image is made";
                Some(
                    codes::LINK_MISSING_FLAG
                        .says(message)
                        .symbols(entries)
                        .fix("remove that option"),
                )
            }
            Driver::Classic | Driver::IntelLinker => None,
            _ => {
                let program = &link.program;
                let message = format!(
                    "{program} makes no MIC image, and adds neither ofldbegin, ofldend nor liboffload"
                );
                Some(
                    codes::LINK_PLAIN_LINKER
                        .says(message)
                        .symbols(entries)
                        .fix("link with icc, icl or ifort"),
                )
            }
        });
        if link.driver == Driver::Classic {
            findings.extend(checks::companion_of_member(item.survey, item.part));
        } else {
            let fix = "add ofldbegin, ofldend and liboffload, or link with icc, icl or ifort";
            findings.extend(
                item.lacks_runtime(all, checks::ACQUIRE, "offload")
                    .map(|finding| finding.fix(fix)),
            );
        }
        findings
    }
}
