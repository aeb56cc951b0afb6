//! Finishes OpenMP members with the compiler's relocatable link, which embeds and registers their device code.

use std::collections::BTreeSet;

use fatbundle_format::container::{Container, Format, entries};
use fatbundle_format::host::Object;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::verify::{Code, Part, Reach};
use fatbundle_unbundler::{Unit, parallel, rewrite};

use super::Job;
use super::compiler::{self, Compiler};
use super::device_link::{groups, unlinked};
use super::workpiece::{Changes, Workpiece, names};

fn clang_version(object: &Object) -> Option<String> {
    let comment = Name::from(object.section_data(object.find_section(".comment")?).head(4096).ok()?);
    Some(comment.text().split_once("clang version ")?.1.chars().take_while(char::is_ascii_digit).collect())
}

fn flags(compiler: &Compiler, code: &[&Code]) -> Vec<String> {
    let mut targets = BTreeSet::new();
    if !compiler.has_flag("-fopenmp-targets") && !compiler.has_flag("--offload-arch") {
        let (by_triple, by_processor): (Vec<&Code>, Vec<&Code>) =
            code.iter().partition(|code| code.target.processor.is_empty());
        let triples: BTreeSet<String> = by_triple.iter().map(|code| code.target.triple()).collect();
        targets
            .extend((!triples.is_empty()).then(|| format!("-fopenmp-targets={}", Vec::from_iter(triples).join(","))));
        targets.extend(by_processor.iter().map(|code| format!("--offload-arch={}", code.target.device())));
    }
    ["-fopenmp", "-fPIC", "-r"].into_iter().map(String::from).chain(targets).collect()
}

pub(super) fn finish(job: &mut Job, piece: &mut Workpiece) -> Result<()> {
    let survey = &piece.survey;
    let reach = Reach::new(&survey.parts);
    let members: Vec<(&Part, &Unit)> = survey.parts.iter().zip(&survey.inventory.units).collect();
    let is_stranded = |part: &Part, lost: BTreeSet<&Name>| {
        unlinked(part, "openmp").flat_map(Code::kernels).any(|name| lost.contains(name))
    };
    let mut groups = groups(&members, "openmp");
    groups.retain(|group| {
        group.iter().any(|&member| is_stranded(members[member].0, reach.lost_in_plain_link(members[member].0)))
    });
    let Some(first) = groups.first() else { return Ok(()) };
    let object = piece.object(first[0])?;
    if !object.is_elf() {
        return Err(Error::unsupported("OpenMP members can be finished only in ELF, as COFF has no relocatable link")
            .hint("link the program with clang"));
    }
    let compiler =
        Compiler::choose(job.options.compiler.as_deref(), || compiler::find_clang(clang_version(&object).as_deref()))?;
    let mut links = Vec::new();
    for group in &groups {
        let flags = flags(
            &compiler,
            &group.iter().flat_map(|&member| unlinked(members[member].0, "openmp")).collect::<Vec<_>>(),
        );
        job.step(format!(
            "link {} into one member with its device code, with `{}`",
            names(group.iter().map(|&member| members[member].0)),
            compiler.describe(&flags)
        ));
        links.push((group, flags));
    }
    let results = parallel::map(if job.options.dry_run { &[] } else { &links[..] }, |(group, flags)| {
        let units: Vec<&Unit> = group.iter().map(|&member| members[member].1).collect();
        let linked = compiler.link(flags, &units.iter().map(|unit| &unit.data).collect::<Vec<_>>(), "o");
        linked.and_then(|linked| complete(linked, &units)).map_err(|error| error.in_member(units[0].name()))
    });
    let mut changes = Changes::default();
    for (group, result) in groups.iter().zip(results) {
        changes.members.extend(group.iter().map(|&member| (member, None)));
        changes.members.insert(group[0], Some(result?));
    }
    piece.apply(changes, &mut job.report.warnings)
}

/// The unlinked code goes back in, for applications that call it on the device, and the entries must survive `--gc-sections`.
fn complete(linked: Region, members: &[&Unit]) -> Result<Region> {
    let unit = Unit::scan(linked, None);
    let object = unit.object()?.filter(|_| unit.containers.iter().any(|container| container.loaded));
    let object = object.ok_or_else(|| {
        Error::refused("the compiler's relocatable link embedded no device code")
            .hint("use the clang that built the library, 19 or later")
    })?;
    let original = members
        .iter()
        .flat_map(|member| &member.containers)
        .filter(|container| container.format == Format::OffloadBinary && !container.loaded);
    let kept = unit
        .containers
        .iter()
        .filter(|container| container.loaded || container.format != Format::OffloadBinary)
        .cloned();
    let containers: Vec<Container> =
        kept.chain(original.map(|container| Container { origin: None, ..container.clone() })).collect();
    let mut edit = rewrite::edit(&object, &unit.containers, &containers, rewrite::needs_symbol_rows)?;
    edit.retain.extend(
        object.sections_where(|name| entries::TABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))),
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
