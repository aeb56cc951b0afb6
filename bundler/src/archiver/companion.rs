//! `-qoffload-build`: `libXMIC.a` holds the device halves of the members of `libX.a`, in the same order.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use fatbundle_format::archive::{self, Member, Style, base_name};
use fatbundle_format::container::{Format, mic};
use fatbundle_format::host::Object;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::input::companion_of;
use fatbundle_unbundler::text::{count, quote};
use fatbundle_unbundler::{Unit, input, output, read_archive};

use super::{Access, Library};
use crate::library;

fn half(host: &Member, data: Region) -> Member {
    Member { name: mic::companion_name(base_name(&host.name)).into(), data, stamp: host.stamp }
}

fn require_device_object(data: &Region) -> Result<()> {
    match Object::parse(data)? {
        Some(object) if object.is_k1om() && !object.is_linked() => Ok(()),
        _ => Err(Error::refused("this should be a device half, but is no K1OM object")
            .hint("remove it, or compile the file again")),
    }
}

fn entries(data: &Region) -> Result<Vec<Name>> {
    Ok(Object::parse(data)?.map(|object| mic::tables(&object)).transpose()?.unwrap_or_default().entries)
}

/// By their entries, and where there are none by a symbol that both define.
fn belong_together(host: &Region, half: &Region) -> Result<bool> {
    let (own, theirs) = (entries(host)?, entries(half)?);
    if !own.is_empty() || !theirs.is_empty() {
        return Ok(own == theirs);
    }
    let [on_host, on_device] =
        [archive::indexed_symbols(host)?, archive::indexed_symbols(half)?].map(Option::unwrap_or_default);
    Ok(on_device.is_empty() || on_device.iter().any(|symbol| on_host.contains(symbol)))
}

/// The members of the companion at `path`. A file of that name with anything else in it is not ours to replace.
pub(crate) fn read_companion(path: &Path) -> Result<Vec<Member>> {
    let data = if path.exists() { input::open(path)? } else { Region::default() };
    if data.is_empty() {
        return Ok(Vec::new());
    }
    if !archive::is_archive(&data.head(8)?) {
        return Err(Error::refused("this should be the companion, but is no archive")
            .hint("move it away")
            .in_file(path));
    }
    let members = read_archive(path, &data)?.members;
    members.iter().try_for_each(|member| {
        require_device_object(&member.data).map_err(|error| error.in_file(path).in_member(Some(&member.name)))
    })?;
    Ok(members)
}

/// The objects in a member's `.micobj`.
fn embedded_halves(host: &Member) -> Result<Vec<Member>> {
    let unit = Unit::scan(host.data.clone(), Some(host.clone()));
    let has_section = unit.object()?.is_some_and(|object| object.find_section(mic::OBJECT_SECTION).is_some());
    unit.problems.first().filter(|_| has_section).map_or(Ok(()), |problem| Err(problem.clone()))?;
    let images = unit
        .containers
        .iter()
        .filter(|container| container.format == Format::MicObject)
        .flat_map(|container| &container.images);
    images
        .map(|image| {
            require_device_object(&image.data)
                .map(|()| half(host, image.data.clone()))
                .map_err(|error| error.context(".micobj"))
        })
        .collect()
}

impl Library {
    pub(super) fn complete_interrupted_update(&mut self, access: Access) -> Result<()> {
        if access != Access::Read && output::finish_pair(&companion_of(&self.path), &self.path)? {
            self.warnings.push(
                "an earlier update of this library and its companion was killed half-way, and is now complete".into(),
            );
        } else if access == Access::Read && output::pending_path(&self.path).exists() {
            self.warnings.push(format!(
                "an update of this library was killed half-way; complete it with `fatbundle ar -qoffload-build s {}`",
                quote(&self.path)
            ));
        }
        Ok(())
    }

    pub(super) fn pair_with_companion(&mut self) -> Result<()> {
        let (mut waiting, mut hosts_left): (HashMap<Name, VecDeque<Member>>, HashMap<Name, usize>) = Default::default();
        read_companion(&companion_of(&self.path))?
            .into_iter()
            .for_each(|member| waiting.entry(member.name.clone()).or_default().push_back(member));
        self.slots.iter().for_each(|slot| *hosts_left.entry(base_name(&slot.member.name).into()).or_default() += 1);
        for slot in &mut self.slots {
            let host = &slot.member;
            let name = Some(half(host, Region::default()).name)
                .filter(|name| waiting.contains_key(name))
                .unwrap_or(host.name.clone());
            let (candidates, namesakes) =
                (waiting.entry(name).or_default(), hosts_left.entry(base_name(&host.name).into()).or_default());
            slot.halves = embedded_halves(host).map_err(|error| error.in_member(Some(&host.name)))?;
            candidates.drain(..slot.halves.len().min(candidates.len()));
            // Where members share a name and only some offload, their contents tell whose half is next.
            let is_next = match candidates.front() {
                Some(next) if candidates.len() < *namesakes => belong_together(&host.data, &next.data)?,
                _ => true,
            };
            if slot.halves.is_empty() && is_next {
                slot.halves.extend(candidates.pop_front());
            }
            *namesakes -= 1;
        }
        let mut orphans: Vec<Name> = waiting.into_values().flatten().map(|member| member.name).collect();
        orphans.sort();
        if !orphans.is_empty() {
            self.warnings.push(format!(
                "these halves in the companion belong to no member, and are left out: {}",
                Name::list(orphans)
            ));
        }
        Ok(())
    }

    /// `*.o` names the device halves too, and they must not go into the host's archive.
    pub(super) fn without_device_halves(&mut self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if !self.settings.offload {
            return Ok(paths.to_vec());
        }
        let implied: HashSet<PathBuf> = paths.iter().map(|path| companion_of(path)).collect();
        let mut hosts = Vec::new();
        for path in paths {
            let name = Name::of_path(path);
            let is_half = implied.contains(path) || (path.is_file() && mic::is_k1om(&input::open(path)?.head(20)?));
            if !is_half {
                hosts.push(path.clone());
            } else if implied.contains(path) {
                self.warnings.push(format!(
                    "{name} is a device half: it goes into the companion along with its host, and need not be named"
                ));
            } else if name.ends_with(b"MIC.o") {
                self.warnings
                    .push(format!("{name} is a device half whose host is not named, so it goes into neither archive"));
            } else {
                return Err(Error::refused("this is K1OM code, where a host object should be")
                    .hint("archive native MIC objects without -qoffload-build")
                    .in_file(path));
            }
        }
        Ok(hosts)
    }

    /// An embedded half is surely of the same build as its host, so it wins over a file beside it.
    pub(super) fn halves_of_file(&mut self, path: &Path, host: &Member) -> Result<Vec<Member>> {
        let (beside, embedded) = (companion_of(path), embedded_halves(host).map_err(|error| error.in_file(path))?);
        if !beside.exists() {
            if embedded.is_empty() && !entries(&host.data).unwrap_or_default().is_empty() {
                self.warnings.push(format!(
                    "{} offloads, but has no device half: {} is missing",
                    Name::of_path(path),
                    Name::of_path(&beside)
                ));
            }
            return Ok(embedded);
        }
        let data = input::open(&beside)?;
        require_device_object(&data).map_err(|error| error.in_file(&beside))?;
        if embedded.is_empty() {
            let on_device = entries(&data)?;
            if entries(&host.data)?.iter().any(|entry| !on_device.contains(entry)) {
                self.warnings.push(format!(
                    "{} lacks offload entries of {}: the two come from different builds",
                    Name::of_path(&beside),
                    Name::of_path(path)
                ));
            }
            return Ok(vec![half(host, data)]);
        }
        if embedded.len() > 1 || embedded[0].data.to_vec()? != data.to_vec()? {
            self.warnings.push(format!(
                "{} has its own .micobj, so the different {} beside it is not used",
                Name::of_path(path),
                Name::of_path(&beside)
            ));
        }
        Ok(embedded)
    }

    pub(super) fn warn_of_halves_left_behind(&mut self, paths: &[PathBuf]) {
        let is_half = |path: &PathBuf| {
            path.is_file() && input::open(path).and_then(|data| data.head(20)).is_ok_and(|head| mic::is_k1om(&head))
        };
        let beside = fatbundle_unbundler::parallel::map(if self.settings.offload { &[] } else { paths }, |path| {
            Some(companion_of(path)).filter(is_half)
        });
        let (named, left): (Vec<PathBuf>, Vec<PathBuf>) =
            beside.into_iter().flatten().partition(|half| paths.contains(half));
        for (halves, fate) in [(left, "left behind"), (named, "put among the host's objects")] {
            let names = Name::list(halves.iter().map(Name::of_path));
            self.warnings.extend((!halves.is_empty()).then(|| {
                format!(
                    "{} {fate} ({names}): add -qoffload-build to make the companion",
                    count(halves.len(), "MIC device object")
                )
            }));
        }
    }

    pub(super) fn warn_of_stale_companion(&mut self) {
        if read_companion(&companion_of(&self.path)).is_ok_and(|halves| !halves.is_empty()) {
            let companion = Name::of_path(companion_of(&self.path));
            self.warnings
                .push(format!("the companion {companion} is not updated, and may now be stale: add -qoffload-build"));
        }
    }

    pub(super) fn save_with_companion(&mut self, archive: Region) -> Result<()> {
        let path = companion_of(&self.path);
        read_companion(&companion_of(&self.path))?;
        let halves: Vec<Member> = self.slots.iter().flat_map(|slot| slot.halves.clone()).collect();
        if halves.is_empty() {
            self.warnings.push(format!(
                "no member has a device half, so {} is empty; if the library should offload, its sources were \
                 compiled without offload, or the MIC.o files are not beside their objects",
                Name::of_path(&path)
            ));
        }
        let companion =
            library::encode(&halves, Style { indexed: self.style.indexed, ..Style::default() }, &mut self.warnings)?;
        output::write_pair((&path, companion.into()), (&self.path, archive.into()))
    }
}
