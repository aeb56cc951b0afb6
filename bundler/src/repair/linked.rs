//! Mends a program or shared library without relinking: its kernels go into a library beside it, which it then needs.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::container::{Format, sycl, sycl_object};
use fatbundle_format::host::startup::{DLL_EXPORT, Loan, Platform, Startup};
use fatbundle_format::host::{elf_needed, pe_import};
use fatbundle_format::target::Model;
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::paths::{self, folder_of};
use fatbundle_unbundler::io::text::{count, demangle};
use fatbundle_unbundler::io::{input, system};
use fatbundle_unbundler::runtime::sycl::{SIDE_LIBRARY_ENDINGS, runtime_version, side_libraries};
use fatbundle_unbundler::survey::{Code, Part, Survey};
use fatbundle_unbundler::tree::{Node, examine};

use super::job::{Job, Outcome};
use super::{device_link, evidence, images};
use crate::wrap;

/// The first runtime whose records have no manifest.
const RUNTIME_WITH_VERSION_3: u32 = 9;
/// Earlier runtimes look for a kernel only among the records that lie in the same file as its name.
const RUNTIME_ACROSS_FILES: u32 = 7;
const USUAL_DLL: &str = "sycl8.dll";

pub(super) fn repair(job: &Job, mut survey: Survey, output: &Path) -> Result<Outcome> {
    let side_libraries = std::mem::take(&mut survey.side_libraries);
    images::restore(job, &mut survey)?;
    survey.side_libraries = side_libraries;
    let outcome = add_kernels(job, &survey, &survey.parts[0], output)?;
    let is_own = |path: &Path| survey.side_libraries.iter().any(|library| paths::same_file(library.path(), path));
    match outcome.side_libraries.iter().find(|(path, data)| !is_own(path) && holds_other_bytes(job, path, data)) {
        Some((path, _)) => {
            Err(Error::refused("the output needs a library of this name beside it, and this one is another file's")
                .hint("write the output to another folder")
                .in_file(path))
        }
        None => Ok(outcome),
    }
}

fn holds_other_bytes(job: &Job, path: &Path, data: &Region) -> bool {
    let digest = |data: &Region| examine::sha256(data).ok();
    path.symlink_metadata().is_ok()
        && !(path.is_file() && input::open(job.context, path).is_ok_and(|found| digest(&found) == digest(data)))
}

fn add_kernels(job: &Job, survey: &Survey, part: &Part, output: &Path) -> Result<Outcome> {
    let has_gfx = |donor: &Part| donor.has(Format::GFX_OBJECT) || donor.has(Format::GFX_BINARY);
    if !part.has(Format::GFX_BINARY) && job.donors.files.iter().flat_map(|donor| &donor.parts).any(has_gfx) {
        return Err(Error::refused("GFX code cannot be added to a linked file, as only Intel's linker knows its form")
            .hint("link with xilink"));
    }
    let existing = &survey.side_libraries;
    let destination = paths::destination(output)?;
    let folder = folder_of(destination.as_deref().unwrap_or(output));
    let beside = |path: &Path| folder.join(path.file_name().unwrap_or_default());
    let mut outcome = Outcome { file: survey.inventory.root.data.clone(), companion: None, side_libraries: Vec::new() };
    outcome
        .side_libraries
        .extend(existing.iter().map(|library| (beside(library.path()), library.inventory.root.data.clone())));
    let registered: HashSet<&Name> = survey.with_side_libraries().flat_map(Survey::registered).collect();
    let missing: BTreeSet<&Name> = part.host.launched(Model::Sycl).filter(|name| !registered.contains(name)).collect();
    let unit = &*part.node;
    let Some(object) = unit.object()?.filter(|_| !missing.is_empty()) else { return Ok(outcome) };
    if !object.is_x86_64() {
        return Err(Error::unsupported("only x86-64 files can be mended without relinking"));
    }
    let name = destination
        .as_deref()
        .and_then(Path::file_name)
        .ok_or_else(|| Error::refused("the output must be a file, as a library goes beside it"))?;

    let mut images = gather(job, unit, &missing)?;
    let twice: BTreeSet<&Name> = images
        .iter()
        .filter_map(Image::record)
        .flat_map(|record| record.names())
        .filter(|name| registered.contains(name))
        .collect();
    if !twice.is_empty() {
        let names = Name::list(twice.into_iter().map(demangle));
        job.warn(format!(
            "the donor's images also hold kernels that the file has, and the runtime may use either copy: {names}"
        ));
    }
    let platform = Platform::of(&object);
    // A name that the file already needs is used again. The loader expands `$` in a name, so ours are plain.
    let needed: Vec<PathBuf> =
        side_libraries(survey.path(), &part.host.libraries).iter().map(|path| beside(path)).collect();
    let absent = needed.iter().find(|path| outcome.side_libraries.iter().all(|(found, _)| found != *path)).cloned();
    let mut path = absent.unwrap_or_else(|| folder.join(side_library_name(&Name::of_path(name), platform)));
    if let Some(position) = outcome.side_libraries.iter().position(|(found, _)| *found == path) {
        outcome.side_libraries.remove(position);
        images.splice(0..0, existing[position].code().map(|code| code.image.clone()));
    }
    let runtime = runtime(job, part, platform, folder_of(survey.path()));
    let major = runtime.as_ref().and_then(runtime_version);
    let version = match major {
        Some(RUNTIME_WITH_VERSION_3..) => 3,
        Some(1..) => wrap::record_version(&images).min(2),
        _ => wrap::record_version(&images),
    };
    let loan = major
        .is_some_and(|number| number < RUNTIME_ACROSS_FILES)
        .then(|| loan_for(&images, version, &outcome.file))
        .transpose()?;
    if loan.is_some() && (platform == Platform::Windows || !needed.is_empty()) {
        let cause = "its SYCL runtime, from before 2024, takes kernels only from the file itself, which can be \
                     arranged once and only in ELF";
        return Err(
            Error::refused(cause).hint("repair the original file, or repair its static libraries and link again")
        );
    }
    let library = |path: &Path| {
        let startup = Startup { loan, ..sycl_object::registration(&images, version, false)? };
        startup.shared_library(platform, &Name::of_path(path.file_name().unwrap_or_default()), runtime.as_slice())
    };
    // A program that was renamed still needs the library of its old name.
    if !job.options.dry_run && !needed.contains(&path) && holds_other_bytes(job, &path, &library(&path)?) {
        let unique = format!("{}.{:.12}", Name::of_path(name).text(), examine::sha256(&library(&path)?)?);
        path = folder.join(side_library_name(&unique.into(), platform));
    }
    let own_name = Name::of_path(path.file_name().unwrap_or_default());
    job.step(format!(
        "write the device code for {} to {}, which must stay beside the output",
        count(missing.len(), "kernel"),
        Name::of_path(&path)
    ));
    if !needed.contains(&path) {
        job.step(format!("make the output load {own_name} when it starts"));
        outcome.file = match platform {
            Platform::Linux | Platform::LinuxAarch64 => {
                elf_needed::add_needed(&object, &[b"$ORIGIN/", own_name.as_bytes()].concat().into(), loan)?
            }
            Platform::Windows => pe_import::add_import(&object, &own_name, DLL_EXPORT)?,
        };
        if pe_import::is_signed(&object)
            || object.sections_where(|name| name.ends_with(b"signature") || *name == ".sign").next().is_some()
        {
            job.warn(
                "the change invalidates the file's signature: sign the output, and the library beside it, again".into(),
            );
        }
        if survey
            .path()
            .metadata()
            .is_ok_and(|metadata: std::fs::Metadata| system::ownership(&metadata)[2] & 0o6000 != 0)
        {
            let cause = "the loader does not let a set-user-ID or set-group-ID program need a library beside it";
            return Err(Error::refused(cause).hint("repair its static libraries instead, and link again"));
        }
    }
    if !job.options.dry_run {
        outcome.side_libraries.push((path.clone(), library(&path)?));
    }
    Ok(outcome)
}

fn loan_for(images: &[Image], version: u16, file: &Region) -> Result<Loan> {
    let digest = examine::sha256(file)?;
    let token = u64::from_str_radix(&digest[..16], 16).unwrap_or_default() | 1 << 63;
    Ok(Loan { token, size: (images.len() as u64 * sycl::record_size(version)) as u32 })
}

fn side_library_name(file: &Name, platform: Platform) -> String {
    let (text, ending) = (file.text(), SIDE_LIBRARY_ENDINGS[usize::from(platform == Platform::Windows)]);
    let is_plain =
        text.len() <= 200 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+- ".contains(&byte));
    let digest = || examine::sha256(&file.to_vec().into()).unwrap_or_default();
    if is_plain { format!("{text}{ending}") } else { format!("{}_{:.8}{ending}", safe_part(&text, 100), digest()) }
}

/// The SYCL runtime that the file uses. A DLL must name the one that it imports from.
fn runtime(job: &Job, part: &Part, platform: Platform, folder: &Path) -> Option<Name> {
    let of = |part: &Part| part.host.libraries.iter().find(|library| runtime_version(library).is_some()).cloned();
    let donors = job.donors.files.iter().filter_map(Survey::linked).find_map(of);
    if let (Some(own), Some(theirs)) = (of(part), &donors)
        && runtime_version(&own) != runtime_version(theirs)
    {
        job.warn(format!(
            "the file uses {own}, but the donor was built for {theirs}, whose images that runtime may not accept"
        ));
    }
    if platform == Platform::Linux {
        return of(part);
    }
    let in_folder = folder.read_dir().into_iter().flatten().flatten().map(|entry| Name::of_path(entry.file_name()));
    let is_dll = |name: &Name| name.text().to_lowercase().ends_with(".dll") && runtime_version(name).is_some();
    of(part).or(donors.filter(is_dll)).or_else(|| in_folder.filter(is_dll).min()).or_else(|| {
        job.warn(format!("nothing shows which SYCL runtime the file uses, so {USUAL_DLL} is assumed"));
        Some(USUAL_DLL.into())
    })
}

/// Finished images from the donors, and for the rest a device link of their fat objects.
fn gather(job: &Job, unit: &Node, missing: &BTreeSet<&Name>) -> Result<Vec<Image>> {
    let mut chosen: Vec<_> =
        job.donors.images_for(missing).iter().map(|&at| job.donors.registered[at].clone()).collect();
    let supplied: HashSet<&Name> =
        chosen.iter().filter_map(|(_, image)| image.record()).flat_map(|record| record.names()).collect();
    let mut unclaimed: BTreeSet<&Name> = missing.iter().copied().filter(|name| !supplied.contains(*name)).collect();
    let mut groups = device_link::groups(job, job.donors.objects(), Model::Sycl);
    groups.retain(|group| {
        let kernels = group.members.iter().flat_map(|part| part.unlinked(Model::Sycl)).flat_map(Code::kernels);
        kernels.filter(|name| unclaimed.remove(name)).count() > 0
    });
    if !unclaimed.is_empty() {
        return Err(job.donors.lacks(&unclaimed));
    }
    let linked = device_link::link(job, &groups, device_link::SYCL)?;
    let sources: BTreeSet<Name> = chosen.iter().map(|(donor, _)| Name::of_path(donor)).collect();
    if !chosen.is_empty() {
        job.step(format!("take {} from {}", count(chosen.len(), "image"), Name::list(sources)));
    }
    chosen.extend(linked.into_iter().flatten().map(|image| (job.options.from[0].clone(), image)));
    evidence::weigh_images(job, &[unit], &chosen)?;
    Ok(chosen.into_iter().map(|(_, image)| image).collect())
}
