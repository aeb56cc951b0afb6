//! Mends a program or shared library without relinking: its kernels go into a library beside it, which it then needs.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbundle_format::container::{Format, sycl, sycl_object};
use fatbundle_format::host::startup::{DLL_EXPORT, Loan, Platform, Startup};
use fatbundle_format::host::{elf_needed, pe_import};
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::input::folder_of;
use fatbundle_unbundler::text::{count, demangle};
use fatbundle_unbundler::verify::{Part, Survey, sycl_runtime_version};
use fatbundle_unbundler::{SIDECAR_ENDINGS, Unit, output, safe_part};

use super::{Job, Outcome, device_link, evidence};
use crate::wrap;

/// The first runtime whose records have no manifest.
const RUNTIME_WITH_VERSION_3: u32 = 9;
/// Earlier runtimes look for a kernel only among the records that lie in the same file as its name.
const RUNTIME_ACROSS_FILES: u32 = 7;
const USUAL_DLL: &str = "sycl8.dll";

pub(super) fn repair(
    job: &mut Job,
    survey: &Survey,
    part: &Part,
    sidecars: &[Survey],
    output: &Path,
) -> Result<Outcome> {
    let has_gfx = |part: &Part, format| part.code_of(format).next().is_some();
    if !has_gfx(part, Format::GfxBinary)
        && job
            .donors
            .files
            .iter()
            .flat_map(|donor| &donor.parts)
            .any(|donor| has_gfx(donor, Format::GfxObject) || has_gfx(donor, Format::GfxBinary))
    {
        return Err(Error::refused("GFX code cannot be added to a linked file, as only Intel's linker knows its form")
            .hint("link with xilink"));
    }
    let destination = output::destination(output)?;
    let folder = folder_of(destination.as_deref().unwrap_or(output));
    let beside = |path: &Path| folder.join(path.file_name().unwrap_or_default());
    let mut outcome = Outcome { file: survey.inventory.data.clone(), companion: None, sidecars: Vec::new() };
    outcome.sidecars.extend(sidecars.iter().map(|sidecar| (beside(sidecar.path()), sidecar.inventory.data.clone())));
    let registered: HashSet<&Name> = [survey].into_iter().chain(sidecars).flat_map(Survey::registered).collect();
    let missing: BTreeSet<&Name> = part.host.kernels.iter().filter(|name| !registered.contains(name)).collect();
    let unit = &survey.inventory.units[0];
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
        job.report.warnings.push(format!(
            "the donor's images also hold kernels that the file has, and the runtime may use either copy: {names}"
        ));
    }
    let platform = Platform::of(&object);
    // A name that the file already needs is used again. The loader expands `$` in a name, so ours are plain.
    let needed: Vec<PathBuf> = survey.sidecar_paths().iter().map(|path| beside(path)).collect();
    let absent = needed.iter().find(|path| outcome.sidecars.iter().all(|(found, _)| found != *path)).cloned();
    let path = absent.unwrap_or_else(|| folder.join(sidecar_name(&Name::of_path(name), platform)));
    if let Some(position) = outcome.sidecars.iter().position(|(found, _)| *found == path) {
        outcome.sidecars.remove(position);
        images.splice(0..0, sidecars[position].code().map(|code| code.image.clone()));
    }
    let runtime = runtime(job, part, platform, folder_of(survey.path()));
    let runtime_version = runtime.as_ref().and_then(sycl_runtime_version);
    let version = match runtime_version {
        Some(RUNTIME_WITH_VERSION_3..) => 3,
        Some(1..) => wrap::record_version(&images).min(2),
        _ => wrap::record_version(&images),
    };
    let loan = runtime_version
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
    let own_name = Name::of_path(path.file_name().unwrap_or_default());
    job.step(format!(
        "write the device code for {} to {}, which must stay beside the output",
        count(missing.len(), "kernel"),
        Name::of_path(&path)
    ));
    if !needed.contains(&path) {
        job.step(format!("make the output load {own_name} when it starts"));
        outcome.file = match platform {
            Platform::Linux => {
                elf_needed::add_needed(&object, &[b"$ORIGIN/", own_name.as_bytes()].concat().into(), loan)?
            }
            Platform::Windows => pe_import::add_import(&object, &own_name, DLL_EXPORT)?,
        };
        if pe_import::is_signed(&object)
            || object.sections_where(|name| name.ends_with(b"signature") || *name == ".sign").next().is_some()
        {
            job.report.warnings.push(
                "the change invalidates the file's signature: sign the output, and the library beside it, again".into(),
            );
        }
        if survey
            .path()
            .metadata()
            .is_ok_and(|metadata| fatbundle_unbundler::system::ownership(&metadata)[2] & 0o6000 != 0)
        {
            let cause = "the loader does not let a set-user-ID or set-group-ID program need a library beside it";
            return Err(Error::refused(cause).hint("repair its static libraries instead, and link again"));
        }
    }
    if !job.options.dry_run {
        let startup = Startup { loan, ..sycl_object::registration(&images, version, false)? };
        let library = startup.shared_library(platform, &own_name, runtime.as_slice())?;
        outcome.sidecars.push((path, library));
    }
    Ok(outcome)
}

fn loan_for(images: &[Image], version: u16, file: &Region) -> Result<Loan> {
    let digest = fatbundle_unbundler::examine::sha256(file)?;
    let token = u64::from_str_radix(&digest[..16], 16).unwrap_or_default() | 1 << 63;
    Ok(Loan { token, size: (images.len() as u64 * sycl::record_size(version)) as u32 })
}

fn sidecar_name(file: &Name, platform: Platform) -> String {
    let (text, ending) = (file.text(), SIDECAR_ENDINGS[usize::from(platform == Platform::Windows)]);
    let is_plain =
        text.len() <= 200 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+- ".contains(&byte));
    let digest = || fatbundle_unbundler::examine::sha256(&file.to_vec().into()).unwrap_or_default();
    if is_plain { format!("{text}{ending}") } else { format!("{}_{:.8}{ending}", safe_part(&text, 100), digest()) }
}

/// The SYCL runtime that the file uses. A DLL must name the one that it imports from.
fn runtime(job: &mut Job, part: &Part, platform: Platform, folder: &Path) -> Option<Name> {
    let of = |part: &Part| part.host.libraries.iter().find(|library| sycl_runtime_version(library).is_some()).cloned();
    let donors = job.donors.files.iter().filter_map(Survey::linked).find_map(of);
    if let (Some(own), Some(theirs)) = (of(part), &donors)
        && sycl_runtime_version(&own) != sycl_runtime_version(theirs)
    {
        job.report.warnings.push(format!(
            "the file uses {own}, but the donor was built for {theirs}, whose images that runtime may not accept"
        ));
    }
    if platform == Platform::Linux {
        return of(part);
    }
    let in_folder = folder.read_dir().into_iter().flatten().flatten().map(|entry| Name::of_path(entry.file_name()));
    let is_dll = |name: &Name| name.text().to_lowercase().ends_with(".dll") && sycl_runtime_version(name).is_some();
    of(part).or(donors.filter(is_dll)).or_else(|| in_folder.filter(is_dll).min()).or_else(|| {
        job.report.warnings.push(format!("nothing shows which SYCL runtime the file uses, so {USUAL_DLL} is assumed"));
        Some(USUAL_DLL.into())
    })
}

/// Finished images from the donors, and for the rest a device link of their fat objects.
fn gather(job: &mut Job, unit: &Unit, missing: &BTreeSet<&Name>) -> Result<Vec<Image>> {
    let chosen = job.donors.images_for(missing);
    let mut images: Vec<Image> = chosen.iter().map(|&position| job.donors.registered[position].1.clone()).collect();
    let supplied: HashSet<Name> =
        images.iter().filter_map(Image::record).flat_map(|record| record.names().cloned()).collect();
    let rest: BTreeSet<&Name> = missing.iter().copied().filter(|name| !supplied.contains(*name)).collect();
    let members: Vec<(&Part, &Unit)> = job.donors.objects().collect();
    let kernels = |member: &usize| device_link::unlinked(members[*member].0, "sycl").flat_map(|code| code.kernels());
    let mut unclaimed = rest.clone();
    let mut groups = device_link::groups(&members, "sycl");
    groups.retain(|group| group.iter().flat_map(kernels).filter(|name| unclaimed.remove(name)).count() > 0);
    if !unclaimed.is_empty() {
        return Err(job.donors.lacks(&unclaimed));
    }
    let mut steps = Vec::new();
    let announce = job.announce;
    let linked = device_link::sycl(job.options, &members, &groups, &mut |step| {
        announce(&step);
        steps.push(step);
    })?;
    job.report.steps.extend(steps);
    let sources: BTreeSet<Name> =
        chosen.iter().map(|&position| Name::of_path(&job.donors.registered[position].0)).collect();
    if !chosen.is_empty() {
        job.step(format!("take {} from {}", count(chosen.len(), "image"), Name::list(sources)));
    }
    let first_new = job.donors.registered.len();
    for made in linked {
        job.donors.registered.extend(made.iter().map(|image| (job.options.from[0].clone(), image.clone())));
        images.extend(made);
    }
    let used: Vec<usize> = chosen.into_iter().chain(first_new..job.donors.registered.len()).collect();
    evidence::weigh_images(job, &[unit], &used)?;
    Ok(images)
}
