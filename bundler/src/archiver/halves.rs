//! Finds the MIC device halves of a library's members.
//!
//! A half is the K1OM object that belongs to a host object. It lies in the host's `.micobj`
//! section, in a file beside the host, or in the library's companion.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fatbundle_format::archive::{Member, base_name};
use fatbundle_format::container::{Format, mic};
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;
use fatbundle_format::{Error, Location, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::mic::{Pairing, companion_name, companion_of, pair};
use fatbundle_unbundler::wording::count;

use crate::Finding;

/// The length of an ELF header up to the end of `e_machine`.
const ELF_MACHINE_END: u64 = 20;

/// The halves of a library, sorted by the member that each belongs to.
pub(super) struct Assignment {
    /// The halves of each member, in the order of the members.
    pub of_members: Vec<Vec<Member>>,
    /// The names of the halves in the companion that belong to no member.
    pub orphans: Vec<Name>,
}

/// Gives each of the `hosts` its embedded halves, or else its own among the `stored` ones.
pub(super) fn assign(hosts: &[Member], stored: &[Member]) -> Result<Assignment> {
    let mut of_members = Vec::new();
    let mut paired = HashSet::new();
    let mut embedded_names = HashSet::new();
    for (host, pairing) in hosts.iter().zip(pair(hosts, stored)) {
        let mut halves = embedded(host).map_err(|error| error.in_member(Some(&host.name)))?;
        if let Some(half) = halves.first() {
            embedded_names.insert(half.name.clone());
        }
        if let Some(position) = pairing.half() {
            paired.insert(position);
            if halves.is_empty() {
                halves.push(stored[position].clone());
            }
        }
        of_members.push(halves);
    }

    let mut orphans = Vec::new();
    for (position, half) in stored.iter().enumerate() {
        if !paired.contains(&position) && !embedded_names.contains(&half.name) {
            orphans.push(half.name.clone());
        }
    }
    Ok(Assignment {
        of_members,
        orphans,
    })
}

/// Returns the halves of `host`, which was read from the file at `path`.
///
/// An embedded half is surely of the same build as its host, so it wins over a file beside it.
pub(super) fn of_file(
    context: &Context,
    path: &Path,
    host: &Member,
    warnings: &mut Vec<Finding>,
) -> Result<Vec<Member>> {
    let embedded = embedded(host).map_err(|error| error.in_file(path))?;
    let beside = companion_of(path);
    let beside_name = Name::of_path(&beside);
    if !beside.exists() {
        if embedded.is_empty() && offloads(host) {
            let cause = format!("it offloads, but its device half {beside_name} is missing");
            return Err(Error::refused(cause)
                .hint("put the half beside it, or compile the file again")
                .in_file(path));
        }
        return Ok(embedded);
    }

    let data = input::open(context, &beside)?;
    let separate = [half_of(host, data).map_err(|error| error.in_file(&beside))?];
    if embedded.is_empty() {
        if pair(std::slice::from_ref(host), &separate) != [Pairing::Own(0)] {
            let cause = format!("{beside_name} has other offload entries, so is of another build");
            return Err(Error::refused(cause)
                .hint("remove it, or compile the file again")
                .in_file(path));
        }
        return Ok(separate.into());
    }

    if !have_same_contents(&embedded, &separate)? {
        warnings.push(codes::MIC_HALVES.says(format!(
            "{} has its own .micobj, so the different {beside_name} beside it is not used",
            Name::of_path(path)
        )));
    }
    Ok(embedded)
}

/// Returns the host objects among `paths`. `*.o` names the halves too, and they must not go into
/// the host's archive.
pub(super) fn hosts_among(
    context: &Context,
    paths: &[PathBuf],
    warnings: &mut Vec<Finding>,
) -> Result<Vec<PathBuf>> {
    let implied: HashSet<PathBuf> = paths.iter().map(|path| companion_of(path)).collect();
    let mut hosts = Vec::new();
    for path in paths {
        if implied.contains(path) {
            warnings.push(codes::MIC_HALVES.says(format!(
                "{} is a device half: it goes into the companion along with its host, and need \
                 not be named",
                Name::of_path(path)
            )));
        } else if is_k1om_file(context, path) {
            return Err(
                Error::refused("this is K1OM code, and no host object of it is named")
                    .hint("name the host, or archive native MIC objects without -qoffload-build")
                    .in_file(path),
            );
        } else {
            hosts.push(path.clone());
        }
    }
    Ok(hosts)
}

/// Warns of the halves that lie beside files which are archived without `-qoffload-build`.
pub(super) fn warn_of_unused(context: &Context, paths: &[PathBuf], warnings: &mut Vec<Finding>) {
    let given: HashSet<&PathBuf> = paths.iter().collect();
    let has_half = context.map(paths, |path| is_k1om_file(context, &companion_of(path)));

    let mut left = Vec::new();
    let mut named = Vec::new();
    for (path, has_half) in paths.iter().zip(has_half) {
        if !has_half {
            continue;
        }
        let half = companion_of(path);
        if given.contains(&half) {
            named.push(Name::of_path(half));
        } else {
            left.push(Name::of_path(half));
        }
    }

    warn_of(&left, "left behind", warnings);
    warn_of(&named, "put among the host's objects", warnings);
}

fn warn_of(halves: &[Name], fate: &str, warnings: &mut Vec<Finding>) {
    if halves.is_empty() {
        return;
    }
    warnings.push(codes::MIC_HALVES.says(format!(
        "{} {fate} ({}): add -qoffload-build to make the companion",
        count(halves.len(), "MIC device object"),
        Name::list(halves)
    )));
}

/// Returns whether both lists hold the same objects, in any order and under any names.
pub(super) fn have_same_contents(first: &[Member], second: &[Member]) -> Result<bool> {
    Ok(first.len() == second.len() && sorted_contents(first)? == sorted_contents(second)?)
}

fn sorted_contents(members: &[Member]) -> Result<Vec<Vec<u8>>> {
    let mut contents = Vec::new();
    for member in members {
        contents.push(member.data.to_vec()?);
    }
    contents.sort();
    Ok(contents)
}

/// Returns the objects in the `.micobj` section of `host`.
fn embedded(host: &Member) -> Result<Vec<Member>> {
    let node = Unit::scan(Location::default(), host.data.clone());
    if let Some(object) = node.object()?
        && object.find_section(mic::OBJECT_SECTION).is_some()
    {
        node.require_whole()?;
    }

    let mut halves = Vec::new();
    for container in &node.containers {
        if container.format != Format::MIC_OBJECT {
            continue;
        }
        for image in &container.images {
            let half = half_of(host, image.data.clone());
            halves.push(half.map_err(|error| error.context(".micobj"))?);
        }
    }
    Ok(halves)
}

/// Makes the companion's member that holds `data`, which must be a K1OM object.
fn half_of(host: &Member, data: Region) -> Result<Member> {
    let object = Object::parse(&data)?;
    if !object.is_some_and(|object| object.is_k1om() && !object.is_linked()) {
        return Err(
            Error::refused("this should be a device half, but is no K1OM object")
                .hint("remove it, or compile the file again"),
        );
    }
    Ok(Member {
        name: companion_name(base_name(&host.name)),
        data,
        stamp: host.stamp,
    })
}

fn offloads(host: &Member) -> bool {
    let Ok(Some(object)) = Object::parse(&host.data) else {
        return false;
    };
    k1om::tables(&object).is_ok_and(|tables| !tables.entries.is_empty())
}

fn is_k1om_file(context: &Context, path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let head = input::open(context, path).and_then(|data| data.head(ELF_MACHINE_END));
    head.is_ok_and(|head| k1om::is_k1om(&head))
}
