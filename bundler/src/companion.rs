//! `-qoffload-build`: `libXMIC.a` holds the device halves of the members of `libX.a`, in the same order.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fatbundle_format::archive::{self, Member, base_name};
use fatbundle_format::container::{Format, mic};
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;
use fatbundle_format::{Error, Location, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::io::{input, paths};
use fatbundle_unbundler::runtime::mic::{Pairing, companion_name, companion_of, pair};
use fatbundle_unbundler::tree::{Node, read_archive};

use crate::Warnings;

fn half(host: &Member, data: Region) -> Member {
    Member {
        name: companion_name(base_name(&host.name)),
        data,
        stamp: host.stamp,
    }
}

fn require_device_object(data: &Region) -> Result<()> {
    match Object::parse(data)? {
        Some(object) if object.is_k1om() && !object.is_linked() => Ok(()),
        _ => Err(
            Error::refused("this should be a device half, but is no K1OM object")
                .hint("remove it, or compile the file again"),
        ),
    }
}

fn is_k1om(context: &Context, path: &Path) -> bool {
    path.is_file()
        && input::open(context, path)
            .and_then(|data| data.head(20))
            .is_ok_and(|head| k1om::is_k1om(&head))
}

/// Refuses to write MIC device code beside `output` where that would replace something else.
pub(crate) fn require_place(context: &Context, output: &Path, is_archive: bool) -> Result<()> {
    if paths::destination(output)?.is_none() {
        return Err(Error::refused(
            "the output must be a file, as its MIC device code goes beside it",
        ));
    }
    let (path, cause) = (
        companion_of(output),
        "this should be the device half, but is no K1OM object",
    );
    match is_archive {
        true => read(context, &path).map(drop),
        false if !path.exists() || is_k1om(context, &path) => Ok(()),
        false => Err(Error::refused(cause).hint("move it away").in_file(&path)),
    }
}

/// The members of the companion at `path`. A file of that name with anything else in it is not ours to replace.
pub(crate) fn read(context: &Context, path: &Path) -> Result<Vec<Member>> {
    let data = if path.exists() {
        input::open(context, path)?
    } else {
        Region::default()
    };
    if data.is_empty() {
        return Ok(Vec::new());
    }
    if !archive::is_archive(&data.head(8)?) {
        return Err(
            Error::refused("this should be the companion, but is no archive")
                .hint("move it away")
                .in_file(path),
        );
    }
    let members = read_archive(context, path, &data)?.members;
    members.iter().try_for_each(|member| {
        require_device_object(&member.data)
            .map_err(|error| error.in_file(path).in_member(Some(&member.name)))
    })?;
    Ok(members)
}

/// The objects in a member's `.micobj`.
fn embedded_halves(host: &Member) -> Result<Vec<Member>> {
    let unit = Node::scan(Location::default(), host.data.clone());
    let has_section = unit
        .object()?
        .is_some_and(|object| object.find_section(mic::OBJECT_SECTION).is_some());
    unit.require_whole()
        .or_else(|fault| if has_section { Err(fault) } else { Ok(()) })?;
    let images = unit
        .containers
        .iter()
        .filter(|container| container.format == Format::MIC_OBJECT)
        .flat_map(|container| &container.images);
    images
        .map(|image| {
            require_device_object(&image.data)
                .map(|()| half(host, image.data.clone()))
                .map_err(|error| error.context(".micobj"))
        })
        .collect()
}

/// The halves of each of the `hosts`, which are the members of `library`.
pub(crate) fn halves_of_members(
    context: &Context,
    library: &Path,
    hosts: &[Member],
    warnings: &mut Warnings,
) -> Result<Vec<Vec<Member>>> {
    let (stored, mut all) = (read(context, &companion_of(library))?, Vec::new());
    let (mut used, mut embedded) = (HashSet::new(), HashSet::new());
    for (host, pairing) in hosts.iter().zip(pair(hosts, &stored)) {
        let own = embedded_halves(host).map_err(|error| error.in_member(Some(&host.name)))?;
        embedded.extend(own.first().map(|half| half.name.clone()));
        used.extend(pairing.half());
        all.push(if own.is_empty() {
            Vec::from_iter(pairing.half().map(|half| stored[half].clone()))
        } else {
            own
        });
    }
    let is_orphan = |half: &usize| !used.contains(half) && !embedded.contains(&stored[*half].name);
    let orphans: Vec<&Name> = (0..stored.len())
        .filter(is_orphan)
        .map(|half| &stored[half].name)
        .collect();
    if !orphans.is_empty() {
        let names = Name::list(orphans);
        warnings.push(format!(
            "these halves in the companion belong to no member, and are left out: {names}"
        ));
    }
    Ok(all)
}

/// `*.o` names the device halves too, and they must not go into the host's archive.
pub(crate) fn without_halves(
    context: &Context,
    paths: &[PathBuf],
    warnings: &mut Warnings,
) -> Result<Vec<PathBuf>> {
    let implied: HashSet<PathBuf> = paths.iter().map(|path| companion_of(path)).collect();
    let (halves, hosts): (Vec<_>, _) = paths
        .iter()
        .cloned()
        .partition(|path| implied.contains(path) || is_k1om(context, path));
    for path in halves {
        let name = Name::of_path(&path);
        warnings.push(if implied.contains(&path) {
            format!("{name} is a device half: it goes into the companion along with its host, and need not be named")
        } else if name.ends_with(b"MIC.o") {
            format!("{name} is a device half whose host is not named, so it goes into neither archive")
        } else {
            let error = Error::refused("this is K1OM code, where a host object should be");
            return Err(error.hint("archive native MIC objects without -qoffload-build").in_file(&path));
        });
    }
    Ok(hosts)
}

/// An embedded half is surely of the same build as its host, so it wins over a file beside it.
pub(crate) fn halves_of_file(
    context: &Context,
    path: &Path,
    host: &Member,
    warnings: &mut Warnings,
) -> Result<Vec<Member>> {
    let (beside, embedded) = (
        companion_of(path),
        embedded_halves(host).map_err(|error| error.in_file(path))?,
    );
    let (name, other) = (Name::of_path(path), Name::of_path(&beside));
    if !beside.exists() {
        let tables = Object::parse(&host.data)
            .ok()
            .flatten()
            .and_then(|object| k1om::tables(&object).ok());
        let is_alone =
            embedded.is_empty() && tables.is_some_and(|tables| !tables.entries.is_empty());
        warnings.extend(
            is_alone
                .then(|| format!("{name} offloads, but has no device half: {other} is missing")),
        );
        return Ok(embedded);
    }
    let separate = vec![half(host, input::open(context, &beside)?)];
    require_device_object(&separate[0].data).map_err(|error| error.in_file(&beside))?;
    if embedded.is_empty() {
        if pair(std::slice::from_ref(host), &separate) != [Pairing::Own(0)] {
            warnings.push(format!(
                "{other} has other offload entries than {name}: the two come from different builds"
            ));
        }
        return Ok(separate);
    }
    if embedded.len() > 1 || embedded[0].data.to_vec()? != separate[0].data.to_vec()? {
        warnings.push(format!(
            "{name} has its own .micobj, so the different {other} beside it is not used"
        ));
    }
    Ok(embedded)
}

/// For files that are archived without `-qoffload-build`.
pub(crate) fn warn_of_halves(context: &Context, paths: &[PathBuf], warnings: &mut Warnings) {
    let beside = context.map(paths, |path| {
        Some(companion_of(path)).filter(|half| is_k1om(context, half))
    });
    let given: HashSet<&PathBuf> = paths.iter().collect();
    let (named, left): (Vec<PathBuf>, Vec<PathBuf>) = beside
        .into_iter()
        .flatten()
        .partition(|half| given.contains(half));
    for (halves, fate) in [
        (left, "left behind"),
        (named, "put among the host's objects"),
    ] {
        let (number, names) = (
            count(halves.len(), "MIC device object"),
            Name::list(halves.iter().map(Name::of_path)),
        );
        let warning =
            format!("{number} {fate} ({names}): add -qoffload-build to make the companion");
        warnings.extend((!halves.is_empty()).then_some(warning));
    }
}
