//! Gives a library of relocatable CUDA code the object that `nvcc -dlink` makes of it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::finish::cuda::{DEVICE_RUNTIME_FILES, ID_SECTION, modules, supplies};
use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::container::cuda::RELOCATABLE_SECTION;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::Section;
use fatbundle_format::host::edit::{Edit, NewSymbol, Replacement};
use fatbundle_format::host::splice::Patches;
use fatbundle_format::{Error, Kind, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::digest;
use fatbundle_unbundler::model::{Inventory, Unit};
use fatbundle_unbundler::runtime::cuda::links;

use super::device_link::{self, Group, Route};
use super::job::Job;
use super::workpiece::{apply, new_member, object};
use crate::edit::{Change, Changes};
use crate::program::Program;

/// Starts the name of a member that was copied in for the device link, and goes when that does.
const COPY: &str = "dlink-copy.";

fn is_copy(unit: &Unit) -> bool {
    unit.name()
        .is_some_and(|name| name.starts_with(COPY.as_bytes()))
}

pub(super) fn finish(job: &Job, piece: &mut Inventory, is_outdated: bool) -> Result<()> {
    let parts = &piece.units();
    let with = Vec::from_iter(job.with.iter().flat_map(Inventory::units));
    let (stale, mut changes) = (links::stale(parts, &with), Changes::default());
    if let Some(unit) = stale
        .iter()
        .map(|&at| parts[at])
        .find(|unit| !links::is_device_link(unit))
    {
        let cause = "its device link is older than its device code, and was merged with host code";
        return Err(Error::refused(cause)
            .hint("repair the objects from before the merge")
            .within(&unit.location));
    }
    let served: HashSet<&[u8]> = parts.iter().copied().flat_map(links::served).collect();
    if stale.is_empty()
        && !is_outdated
        && parts
            .iter()
            .copied()
            .flat_map(links::awaited)
            .all(|id| served.contains(id))
    {
        return Ok(());
    }
    for unit in parts
        .iter()
        .copied()
        .filter(|unit| links::is_device_link(unit) || is_copy(unit))
    {
        job.step(format!(
            "remove {}, which belongs to an earlier device link",
            &unit.location
        ));
        changes.at(&unit.location, Change::Drop);
    }
    let fixed: HashSet<&[u8]> = parts
        .iter()
        .copied()
        .filter(|unit| !links::is_device_link(unit))
        .flat_map(links::served)
        .collect();
    let waits = |unit: &&Unit| !is_copy(unit) && links::awaited(unit).any(|id| !fixed.contains(id));
    let members = Vec::from_iter(parts.iter().copied().filter(waits));
    if let Some(unit) = members
        .iter()
        .find(|unit| unit.unlinked(Model::Cuda).next().is_none())
    {
        return Err(Error::refused("its relocatable device code was removed")
            .hint("name the original object with --from, or compile the file again")
            .within(&unit.location));
    }
    // Only a cubin shows what it calls.
    let is_opaque = |unit: &&Unit| {
        unit.unlinked(Model::Cuda)
            .all(|code| code.kind() != Some(Kind::Cubin))
    };
    let own: HashSet<&[u8]> = members
        .iter()
        .flat_map(|unit| links::awaited(unit))
        .collect();
    let helpers = match members
        .iter()
        .chain(&with)
        .any(|unit| links::awaited(unit).next().is_some() && is_opaque(unit))
    {
        true => with
            .iter()
            .copied()
            .filter(|unit| links::awaited(unit).any(|id| !own.contains(id)))
            .collect(),
        false => device_link::helpers(job, &members, Model::Cuda),
    };
    let groups = Vec::from_iter((!members.is_empty()).then_some(Group { members, helpers }));
    let inputs = |_: &Context, group: &Group| {
        Ok(group
            .all()
            .into_iter()
            .map(one_for_each_module)
            .collect::<Result<Vec<_>>>()?
            .concat())
    };
    for (group, linked) in groups.iter().zip(device_link::link(
        job,
        &groups,
        Route {
            model: Model::Cuda,
            inputs,
            take,
        },
    )?) {
        let mut taken = parts
            .iter()
            .copied()
            .filter(|unit| !links::is_device_link(unit))
            .filter_map(|unit| unit.name().cloned())
            .collect();
        let root = &piece.root.location;
        changes.at(root, new_member(group.members[0], &mut taken, linked.link));
        linked
            .copies
            .into_iter()
            .for_each(|copy| changes.at(root, Change::AddMember(copy)));
        group
            .helpers
            .iter()
            .filter(|unit| has_state(unit))
            .for_each(|unit| job.warn_of_borrowed(unit));
        if linked.needs_runtime {
            job.warn("cudadevrt was not found beside the compiler, so programs must link it, and no second library may need it; name it with --with".into());
        }
    }
    apply(job, piece, changes)
}

/// Of the modules that `ld -r` has merged, nvlink takes the first and drops the others without a word.
fn one_for_each_module(unit: &Unit) -> Result<Vec<Region>> {
    let is_relocatable = |container: &&Container| {
        container
            .section
            .as_ref()
            .is_some_and(|name| *name == RELOCATABLE_SECTION)
    };
    let fatbins = Vec::from_iter(unit.containers.iter().filter(is_relocatable));
    if fatbins.len() < 2 {
        return Ok(vec![unit.data.clone()]);
    }
    let object = object(unit)?;
    let [code, names] =
        [RELOCATABLE_SECTION, ID_SECTION].map(|name| object.find_section(name).unwrap_or(0));
    let text = object.section_data(names).read_all()?;
    let ids = Vec::from_iter(text.split(|&byte| byte == 0).filter(|id| !id.is_empty()));
    if ids.len() != fatbins.len() {
        return Err(Error::refused("its merged modules cannot be told apart")
            .hint("repair the objects from before the merge"));
    }
    let alone = |(fatbin, id): (&Container, &[u8])| {
        let mut patches = Patches::default();
        for (section, kept) in [
            (code, fatbin.stored.clone().unwrap_or_default()),
            (names, id.to_vec().into()),
        ] {
            let Section { offset, size, .. } = object.sections[section];
            patches.zero(offset + kept.len(), size.saturating_sub(kept.len()));
            patches.put(offset, kept);
        }
        patches.apply(&object.data)
    };
    Ok(fatbins.into_iter().zip(ids).map(alone).collect())
}

struct Linked {
    link: Region,
    /// The objects of other libraries that went into it. It registers nothing until each of them has called it.
    copies: Vec<Member>,
    needs_runtime: bool,
}

/// Whether a second copy of it would behave otherwise than the first.
fn has_state(unit: &Unit) -> bool {
    let has_initializers = || {
        let symbols = object(unit)
            .and_then(|object| object.symbols())
            .unwrap_or_default();
        symbols.iter().any(|symbol| {
            symbol.name.starts_with(b"_GLOBAL__sub_I") || symbol.name.starts_with(b"??__E")
        })
    };
    let has_variables = ["__cudaRegisterVar", "__cudaRegisterManagedVar"]
        .iter()
        .any(|name| unit.host().imports_any(name));
    !links::awaited(unit).any(links::is_device_runtime) && (has_variables || has_initializers())
}

fn take(context: &Context, group: &Group, compiler: &Program, linked: Region) -> Result<Linked> {
    let output = device_link::read_output(context, linked)?;
    let link = Some(&output.root).filter(|unit| unit.has(Format::CUDA_FATBIN));
    let link = link.ok_or_else(|| {
        Error::refused("the compiler's output is no CUDA device link")
            .hint("name nvcc with --compiler")
    })?;
    check(group, link)?;
    let served: BTreeSet<&[u8]> = links::served(link).collect();
    let is_taken = |unit: &&Unit| links::awaited(unit).any(|id| served.contains(id));
    let mut wants_runtime = served.iter().any(|id| links::is_device_runtime(id));
    wants_runtime &= !group
        .all()
        .into_iter()
        .flat_map(links::awaited)
        .any(links::is_device_runtime);
    let found = if wants_runtime {
        device_runtimes(compiler)
    } else {
        Vec::new()
    };
    let runtime = found
        .iter()
        .filter_map(|path| Inventory::open_in(context, path).ok())
        .find(|inventory| inventory.units().into_iter().any(|unit| is_taken(&unit)));
    let borrowed = Vec::from_iter(
        group
            .helpers
            .iter()
            .copied()
            .chain(runtime.iter().flat_map(Inventory::units))
            .filter(is_taken),
    );

    // Two libraries may borrow the same object, so each gets a copy under names of its own.
    let own_ids =
        Vec::from_iter(group.members.iter().flat_map(|unit| links::awaited(unit))).concat();
    let private = Private::of(
        &digest::sha256(&own_ids.into())?,
        borrowed.iter().copied().filter(|unit| !has_state(unit)),
    );
    let mut copies = Vec::new();
    for unit in &borrowed {
        let name = unit
            .name()
            .cloned()
            .unwrap_or(Name::of_path(unit.location.file.name()));
        let data = if has_state(unit) {
            unit.data.clone()
        } else {
            private.edit(unit)?.apply(&object(unit)?)?
        };
        copies.push(Member::new(
            [COPY.as_bytes(), base_name(&name)].concat().into(),
            data,
        ));
    }
    let (mut edit, mut sources) = (private.edit(link)?, BTreeSet::new());
    let parts = Vec::from_iter(group.members.iter().chain(&borrowed));
    for symbols in context.map(&parts, |unit| {
        links::source_symbols(
            &private.id(links::awaited(unit).next().unwrap_or_default()),
            unit,
        )
    }) {
        sources.extend(symbols?);
    }
    let section = link
        .containers
        .first()
        .and_then(|container| Some(container.origin.as_ref()?.0));
    edit.symbols
        .extend(sources.into_iter().map(|name| NewSymbol {
            name,
            section,
            size: 0,
        }));
    Ok(Linked {
        link: edit.apply(&object(link)?)?,
        copies,
        needs_runtime: wants_runtime && runtime.is_none(),
    })
}

/// nvlink only warns of a module that has no code for an architecture.
fn check(group: &Group, link: &Unit) -> Result<()> {
    if object(link)?.triple() != object(group.members[0])?.triple() {
        let cause = format!(
            "the compiler made its device link for {}, but the library is for {}",
            object(link)?.triple(),
            object(group.members[0])?.triple()
        );
        return Err(Error::refused(cause)
            .hint("name the host compiler, as in --compiler 'nvcc -ccbin aarch64-linux-gnu-g++'"));
    }
    let served: HashSet<&[u8]> = links::served(link).collect();
    for (unit, code) in modules(&group.members) {
        let lacking = link
            .entries()
            .filter_map(|linked| linked.target().gpu.as_ref())
            .find(|gpu| !code.iter().any(|&code| supplies(code, gpu)));
        let cause = match lacking {
            Some(gpu) => {
                format!("it has no code for {gpu}, so the device link for that lacks its kernels")
            }
            None if links::awaited(unit).all(|id| served.contains(id)) => continue,
            None => "the compiler's device link left it out".into(),
        };
        return Err(Error::refused(cause)
            .hint("leave -arch and -gencode out of --compiler")
            .within(&unit.location));
    }
    Ok(())
}

/// The files that may be the `cudadevrt` which `compiler` linked.
fn device_runtimes(compiler: &Program) -> Vec<PathBuf> {
    let program = which::which(&compiler.path)
        .map(|path| path.canonicalize().unwrap_or(path))
        .unwrap_or_default();
    let root = program.ancestors().nth(2).unwrap_or(Path::new("/"));
    let targets = root
        .join("targets")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path().join("lib"));
    let named = compiler
        .flags
        .iter()
        .filter_map(|flag| flag.strip_prefix("-L"))
        .map(PathBuf::from);
    let usual = [
        "lib64",
        "lib",
        "lib/x64",
        &format!("lib/{}-linux-gnu", std::env::consts::ARCH),
    ]
    .map(|folder| root.join(folder));
    let files = named
        .chain(usual)
        .chain(targets)
        .flat_map(|folder| DEVICE_RUNTIME_FILES.map(|file| folder.join(file)));
    files.filter(|file| file.is_file()).collect()
}

/// New module ids, of the same length as the old, and new names for the symbols of the objects that have them.
struct Private<'a> {
    mark: String,
    ids: Vec<&'a [u8]>,
    symbols: HashSet<&'a Name>,
}

impl<'a> Private<'a> {
    fn of(digest: &str, parts: impl Iterator<Item = &'a Unit> + Clone) -> Self {
        let symbols = parts
            .clone()
            .flat_map(|unit| &unit.host().strong_exports)
            .collect();
        Self {
            mark: digest[..8].into(),
            ids: parts.flat_map(links::awaited).collect(),
            symbols,
        }
    }

    /// `text` with each id changed. An id starts with `_` and a hash, which this one takes the place of.
    fn id(&self, text: &[u8]) -> Vec<u8> {
        let mut text = text.to_vec();
        for id in self.ids.iter().filter(|id| id.len() > self.mark.len()) {
            let hash =
                digest::sha256(&[self.mark.as_bytes(), id].concat().into()).unwrap_or_default();
            let places = Vec::from_iter(
                text.windows(id.len())
                    .enumerate()
                    .filter(|(_, found)| found == id)
                    .map(|(at, _)| at),
            );
            places
                .into_iter()
                .for_each(|at| text[at + 1..][..8].copy_from_slice(&hash.as_bytes()[..8]));
        }
        text
    }

    fn edit(&self, unit: &Unit) -> Result<Edit> {
        let (object, mut edit) = (object(unit)?, Edit::default());
        for name in unit.host().exports.iter().chain(&unit.host().imports) {
            let new = match Name::from(self.id(name)) {
                new if new != *name => new,
                _ if self.symbols.contains(name) => [name.as_bytes(), b".", self.mark.as_bytes()]
                    .concat()
                    .into(),
                _ => continue,
            };
            edit.rename_symbols.insert(name.clone(), new);
        }
        for section in object.sections_named(ID_SECTION) {
            let data = self.id(&object.section_data(section).read_all()?).into();
            edit.replace
                .insert(section, Replacement { data, moves: None });
        }
        Ok(edit)
    }
}
