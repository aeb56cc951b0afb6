//! Gives a library of relocatable CUDA code the object that `nvcc -dlink` makes of it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::container::cuda::RELOCATABLE_SECTION;
use fatbundle_format::container::{Container, Format};
use fatbundle_format::host::Section;
use fatbundle_format::host::edit::{Edit, NewSymbol, Replacement};
use fatbundle_format::host::splice::Patches;
use fatbundle_format::target::Model;
use fatbundle_format::{Error, Kind, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::runtime::cuda::finish::{links, modules, supplies};
use fatbundle_unbundler::survey::{Part, Survey};
use fatbundle_unbundler::tree::examine;

use super::device_link::{self, Group, Route};
use super::job::Job;
use super::workpiece::{apply, new_member, object};
use crate::edit::{Change, Changes};
use crate::program::Program;

/// Starts the name of a member that was copied in for the device link, and goes when that does.
const COPY: &str = "dlink-copy.";

fn is_copy(part: &Part) -> bool {
    part.node
        .name()
        .is_some_and(|name| name.starts_with(COPY.as_bytes()))
}

pub(super) fn finish(job: &Job, piece: &mut Survey, is_outdated: bool) -> Result<()> {
    let parts = &piece.parts;
    let with = Vec::from_iter(job.with.iter().flat_map(|survey| &survey.parts));
    let (stale, mut changes) = (links::stale(parts, &with), Changes::default());
    if let Some(part) = stale
        .iter()
        .map(|&at| &parts[at])
        .find(|part| !links::is_device_link(part))
    {
        let cause = "its device link is older than its device code, and was merged with host code";
        return Err(Error::refused(cause)
            .hint("repair the objects from before the merge")
            .within(part.location()));
    }
    let served: HashSet<&[u8]> = parts.iter().flat_map(links::served).collect();
    if stale.is_empty()
        && !is_outdated
        && parts
            .iter()
            .flat_map(links::awaited)
            .all(|id| served.contains(id))
    {
        return Ok(());
    }
    for part in parts
        .iter()
        .filter(|part| links::is_device_link(part) || is_copy(part))
    {
        job.step(format!(
            "remove {}, which belongs to an earlier device link",
            part.location()
        ));
        changes.at(part.location(), Change::Drop);
    }
    let fixed: HashSet<&[u8]> = parts
        .iter()
        .filter(|part| !links::is_device_link(part))
        .flat_map(links::served)
        .collect();
    let waits = |part: &&Part| !is_copy(part) && links::awaited(part).any(|id| !fixed.contains(id));
    let members = Vec::from_iter(parts.iter().filter(waits));
    if let Some(part) = members
        .iter()
        .find(|part| part.unlinked(Model::Cuda).next().is_none())
    {
        return Err(Error::refused("its relocatable device code was removed")
            .hint("name the original object with --from, or compile the file again")
            .within(part.location()));
    }
    // Only a cubin shows what it calls.
    let is_opaque = |part: &&Part| {
        part.unlinked(Model::Cuda)
            .all(|code| code.kind() != Some(Kind::Cubin))
    };
    let own: HashSet<&[u8]> = members
        .iter()
        .flat_map(|part| links::awaited(part))
        .collect();
    let helpers = match members
        .iter()
        .chain(&with)
        .any(|part| links::awaited(part).next().is_some() && is_opaque(part))
    {
        true => with
            .iter()
            .copied()
            .filter(|part| links::awaited(part).any(|id| !own.contains(id)))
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
            .filter(|part| !links::is_device_link(part))
            .filter_map(|part| part.node.name().cloned())
            .collect();
        let root = &piece.inventory.root.location;
        changes.at(root, new_member(group.members[0], &mut taken, linked.link));
        linked
            .copies
            .into_iter()
            .for_each(|copy| changes.at(root, Change::AddMember(copy)));
        group
            .helpers
            .iter()
            .filter(|part| has_state(part))
            .for_each(|part| job.warn_of_borrowed(part));
        if linked.needs_runtime {
            job.warn("cudadevrt was not found beside the compiler, so programs must link it, and no second library may need it; name it with --with".into());
        }
    }
    apply(job, piece, changes)
}

/// Of the modules that `ld -r` has merged, nvlink takes the first and drops the others without a word.
fn one_for_each_module(part: &Part) -> Result<Vec<Region>> {
    let is_relocatable = |container: &&Container| {
        container
            .section
            .as_ref()
            .is_some_and(|name| *name == RELOCATABLE_SECTION)
    };
    let fatbins = Vec::from_iter(part.node.containers.iter().filter(is_relocatable));
    if fatbins.len() < 2 {
        return Ok(vec![part.node.data.clone()]);
    }
    let object = object(part)?;
    let [code, names] =
        [RELOCATABLE_SECTION, links::ID_SECTION].map(|name| object.find_section(name).unwrap_or(0));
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
fn has_state(part: &Part) -> bool {
    let has_initializers = || {
        let symbols = object(part)
            .and_then(|object| object.symbols())
            .unwrap_or_default();
        symbols.iter().any(|symbol| {
            symbol.name.starts_with(b"_GLOBAL__sub_I") || symbol.name.starts_with(b"??__E")
        })
    };
    let has_variables = ["__cudaRegisterVar", "__cudaRegisterManagedVar"]
        .iter()
        .any(|name| part.host.imports_any(name));
    !links::awaited(part).any(links::is_device_runtime) && (has_variables || has_initializers())
}

fn take(context: &Context, group: &Group, compiler: &Program, linked: Region) -> Result<Linked> {
    let output = device_link::survey_of_output(context, linked)?;
    let link = output
        .parts
        .first()
        .filter(|part| part.has(Format::CUDA_FATBIN));
    let link = link.ok_or_else(|| {
        Error::refused("the compiler's output is no CUDA device link")
            .hint("name nvcc with --compiler")
    })?;
    check(group, link)?;
    let served: BTreeSet<&[u8]> = links::served(link).collect();
    let is_taken = |part: &&Part| links::awaited(part).any(|id| served.contains(id));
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
        .filter_map(|path| Survey::open(context, path).ok())
        .find(|survey| survey.parts.iter().any(|part| is_taken(&part)));
    let borrowed = Vec::from_iter(
        group
            .helpers
            .iter()
            .copied()
            .chain(runtime.iter().flat_map(|survey| &survey.parts))
            .filter(is_taken),
    );

    // Two libraries may borrow the same object, so each gets a copy under names of its own.
    let own_ids =
        Vec::from_iter(group.members.iter().flat_map(|part| links::awaited(part))).concat();
    let private = Private::of(
        &examine::sha256(&own_ids.into())?,
        borrowed.iter().copied().filter(|part| !has_state(part)),
    );
    let mut copies = Vec::new();
    for part in &borrowed {
        let name = part
            .node
            .name()
            .cloned()
            .unwrap_or(Name::of_path(part.location().path()));
        let data = if has_state(part) {
            part.node.data.clone()
        } else {
            private.edit(part)?.apply(&object(part)?)?
        };
        copies.push(Member::new(
            [COPY.as_bytes(), base_name(&name)].concat().into(),
            data,
        ));
    }
    let (mut edit, mut sources) = (private.edit(link)?, BTreeSet::new());
    let parts = Vec::from_iter(group.members.iter().chain(&borrowed));
    for symbols in context.map(&parts, |part| {
        links::source_symbols(
            &private.id(links::awaited(part).next().unwrap_or_default()),
            part,
        )
    }) {
        sources.extend(symbols?);
    }
    let section = link
        .node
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
fn check(group: &Group, link: &Part) -> Result<()> {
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
    for (part, code) in modules(&group.members) {
        let lacking = link
            .code
            .iter()
            .filter_map(|linked| linked.target().gpu.as_ref())
            .find(|gpu| !code.iter().any(|code| supplies(code, gpu)));
        let cause = match lacking {
            Some(gpu) => {
                format!("it has no code for {gpu}, so the device link for that lacks its kernels")
            }
            None if links::awaited(part).all(|id| served.contains(id)) => continue,
            None => "the compiler's device link left it out".into(),
        };
        return Err(Error::refused(cause)
            .hint("leave -arch and -gencode out of --compiler")
            .within(part.location()));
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
        .flat_map(|folder| links::DEVICE_RUNTIME_FILES.map(|file| folder.join(file)));
    files.filter(|file| file.is_file()).collect()
}

/// New module ids, of the same length as the old, and new names for the symbols of the objects that have them.
struct Private<'a> {
    mark: String,
    ids: Vec<&'a [u8]>,
    symbols: HashSet<&'a Name>,
}

impl<'a> Private<'a> {
    fn of(digest: &str, parts: impl Iterator<Item = &'a Part> + Clone) -> Self {
        let symbols = parts
            .clone()
            .flat_map(|part| &part.host.strong_exports)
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
                examine::sha256(&[self.mark.as_bytes(), id].concat().into()).unwrap_or_default();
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

    fn edit(&self, part: &Part) -> Result<Edit> {
        let (object, mut edit) = (object(part)?, Edit::default());
        for name in part.host.exports.iter().chain(&part.host.imports) {
            let new = match Name::from(self.id(name)) {
                new if new != *name => new,
                _ if self.symbols.contains(name) => [name.as_bytes(), b".", self.mark.as_bytes()]
                    .concat()
                    .into(),
                _ => continue,
            };
            edit.rename_symbols.insert(name.clone(), new);
        }
        for section in object.sections_named(links::ID_SECTION) {
            let data = self.id(&object.section_data(section).read_all()?).into();
            edit.replace
                .insert(section, Replacement { data, moves: None });
        }
        Ok(edit)
    }
}
