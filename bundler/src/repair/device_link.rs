//! Device links through the user's compiler, one for each set of members whose device code hangs together.

use std::collections::{BTreeSet, HashMap, HashSet};

use fatbundle_format::target::Model;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::io::text::demangle;
use fatbundle_unbundler::survey::{Code, Part, Survey};
use fatbundle_unbundler::{Context, Inventory, runtime};

use super::compiler::Compiler;
use super::job::Job;
use super::workpiece::{components, names};

/// The members with unlinked code for `model`, joined where one calls another on the device.
pub(super) fn groups<'a>(members: impl IntoIterator<Item = &'a Part>, model: Model) -> Vec<Vec<&'a Part>> {
    let members: Vec<&Part> = members.into_iter().filter(|part| part.unlinked(model).next().is_some()).collect();
    let mut definers: HashMap<&Name, usize> = HashMap::new();
    for (position, part) in members.iter().enumerate().rev() {
        definers.extend(part.unlinked(model).flat_map(Code::exports).map(|name| (name, position)));
    }
    let definers = &definers;
    let calls = members.iter().enumerate().flat_map(|(caller, part)| {
        part.unlinked(model).flat_map(Code::imports).filter_map(move |name| Some((caller, *definers.get(name)?)))
    });
    components(members.len(), calls).into_iter().map(|set| set.into_iter().map(|at| members[at]).collect()).collect()
}

/// What `take` makes of the linked object of each group; nothing in a dry run.
pub(super) fn link<T: Send>(
    job: &Job,
    model: Model,
    groups: &[Vec<&Part>],
    take: fn(&Context, &[&Part], Region) -> Result<T>,
) -> Result<Vec<T>> {
    let (context, mut links) = (job.context, Vec::new());
    for group in groups {
        let compiler = Compiler::choose(job.options.compiler.as_deref(), runtime::of(model), group)?;
        let (members, command) = (names(group.iter().copied()), compiler.describe());
        job.step(format!("link the device code of {members} with `{command}`, and register it"));
        links.extend((!job.options.dry_run).then_some((group, compiler)));
    }
    let run = |(group, compiler): &(&Vec<&Part>, Compiler)| {
        let linked = compiler.link(context, group).and_then(|linked| take(context, group, linked));
        linked.map_err(|error| error.within(group[0].location()))
    };
    context.map(&links, run).into_iter().collect()
}

/// A device link succeeds even where it drops kernels or leaves calls unresolved.
pub(super) fn sycl_images(context: &Context, members: &[&Part], linked: Region) -> Result<Vec<Image>> {
    let before: Vec<&Code> = members.iter().flat_map(|part| part.unlinked(Model::Sycl)).collect();
    let after = Survey::of(Inventory::of(context, "the compiler's output".as_ref(), linked)?);
    after.parts.iter().flat_map(|part| &part.faults).next().map_or(Ok(()), |fault| Err(fault.clone()))?;
    let finished = || after.code().filter(|code| code.image.record().is_some());
    let registered = after.registered();
    let dropped: BTreeSet<&Name> =
        before.iter().flat_map(|code| code.kernels()).filter(|name| !registered.contains(name)).collect();
    if !dropped.is_empty() {
        let cause = format!(
            "the compiler's device link left out these kernels: {}",
            Name::list(dropped.into_iter().map(demangle))
        );
        return Err(Error::refused(cause).hint("use the compiler and the -fsycl-targets that built the library"));
    }
    // The device's own functions, which stay unresolved, all have reserved names.
    let called: HashSet<&Name> = before
        .iter()
        .flat_map(|code| code.imports())
        .filter(|name| !name.contains("__") && !name.starts_with(b"llvm"))
        .collect();
    let supplied: HashSet<&Name> = finished().flat_map(Code::exports).collect();
    let unresolved: BTreeSet<&Name> =
        finished().flat_map(Code::imports).filter(|name| called.contains(name) && !supplied.contains(name)).collect();
    if !unresolved.is_empty() {
        let cause = format!(
            "its kernels call device functions that no member defines: {}",
            Name::list(unresolved.into_iter().map(demangle))
        );
        return Err(Error::refused(cause)
            .hint("add the objects that define them to the library, or link the program with the vendor's driver"));
    }
    Ok(finished().map(|code| code.image.clone()).collect())
}
