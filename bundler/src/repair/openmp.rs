//! Finishes OpenMP members with the compiler's relocatable link, which embeds and registers their device code.

use fatbundle_format::container::{Container, Format};
use fatbundle_format::target::Model;
use fatbundle_format::{Error, Location, Region, Result, requests};
use fatbundle_unbundler::runtime::sycl::symbol_table;
use fatbundle_unbundler::survey::{Code, Part, Reach, Survey};
use fatbundle_unbundler::tree::Node;
use fatbundle_unbundler::{Context, rewrite};

use super::device_link;
use super::job::Job;
use super::workpiece::apply;
use crate::edit::{Change, Changes};

pub(super) fn finish(job: &Job, piece: &mut Survey) -> Result<()> {
    let (reach, mut changes) = (Reach::new(&piece.parts), Changes::default());
    let is_stranded = |part: &&Part| {
        let lost = reach.lost_in_plain_link(part);
        part.unlinked(Model::OpenMp).flat_map(Code::kernels).any(|name| lost.contains(name))
    };
    let mut groups = device_link::groups(&piece.parts, Model::OpenMp);
    groups.retain(|group| group.iter().any(is_stranded));
    for (group, linked) in groups.iter().zip(device_link::link(job, Model::OpenMp, &groups, complete)?) {
        changes.at(group[0].location(), Change::Replace(linked));
        group[1..].iter().for_each(|part| changes.at(part.location(), Change::Drop));
    }
    apply(job, piece, changes)
}

/// The unlinked code goes back in, for applications that call it on the device, and the entries must survive `--gc-sections`.
fn complete(context: &Context, members: &[&Part], linked: Region) -> Result<Region> {
    let unit = Node::scan(Location::default(), linked);
    let object = unit.object()?.filter(|_| unit.containers.iter().any(|container| container.loaded));
    let object = object.ok_or_else(|| {
        Error::refused("the compiler's relocatable link embedded no device code")
            .hint("use the clang that built the library, 19 or later")
    })?;
    let original = members
        .iter()
        .flat_map(|member| &member.node.containers)
        .filter(|container| container.format == Format::OFFLOAD_BINARY && !container.loaded);
    let kept = unit
        .containers
        .iter()
        .filter(|container| container.loaded || container.format != Format::OFFLOAD_BINARY)
        .cloned();
    let containers: Vec<Container> =
        kept.chain(original.map(|container| Container { origin: None, ..container.clone() })).collect();
    let mut edit = rewrite::edit(context, &object, &unit.containers, &containers, symbol_table::needs_rows)?;
    edit.retain.extend(
        object.sections_where(|name| requests::ENTRY_TABLES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))),
    );
    // By its type, clang would take the finished image for an input of the application's device link.
    edit.make_plain.extend(
        unit.containers
            .iter()
            .filter(|container| container.loaded)
            .filter_map(|container| Some(container.origin.as_ref()?.0)),
    );
    edit.apply(&object)
}
