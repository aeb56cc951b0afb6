//! Mends a program or shared library without relinking: its kernels go into a library beside it, which it then needs.

use std::path::{Path, PathBuf};

use fatbundle_format::container::{Format, sycl, sycl_object};
use fatbundle_format::host::startup::{DLL_EXPORT, Loan, Platform, Startup};
use fatbundle_format::host::{elf_needed, pe_import};

use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::paths::{self, folder_of};
use fatbundle_unbundler::io::text::count;
use fatbundle_unbundler::io::{input, system};
use fatbundle_unbundler::runtime::sycl::{SIDE_LIBRARY_ENDINGS, runtime_version, side_libraries};
use fatbundle_unbundler::survey::{Part, Survey};
use fatbundle_unbundler::tree::examine;

use super::job::{Job, Outcome};
use super::{embed, images, kernels, targets};

/// Earlier runtimes look for a kernel only among the records that lie in the same file as its name.
const RUNTIME_ACROSS_FILES: u32 = 7;

pub(super) fn repair(job: &Job, mut survey: Survey, output: &Path) -> Result<Outcome> {
    let side_libraries = std::mem::take(&mut survey.side_libraries);
    let original = survey.inventory.root.clone();
    images::restore(job, &mut survey)?;
    targets::add(job, &mut survey)?;
    survey.side_libraries = side_libraries;
    embed::add(job, &mut survey)?;
    if !job.report.borrow().steps.is_empty() {
        crate::linked::check_signature(
            &original,
            job.options.force,
            &mut job.report.borrow_mut().warnings,
        )?;
    }
    let outcome = add_kernels(job, &survey, &survey.parts[0], output)?;
    let is_own = |path: &Path| {
        survey
            .side_libraries
            .iter()
            .any(|library| paths::same_file(library.path(), path))
    };
    match outcome
        .side_libraries
        .iter()
        .find(|(path, data)| !is_own(path) && holds_other_bytes(job, path, data))
    {
        Some((path, _)) => Err(Error::refused(
            "the output needs a library of this name beside it, and this one is another file's",
        )
        .hint("write the output to another folder")
        .in_file(path)),
        None => Ok(outcome),
    }
}

fn holds_other_bytes(job: &Job, path: &Path, data: &Region) -> bool {
    let digest = |data: &Region| examine::sha256(data).ok();
    path.symlink_metadata().is_ok()
        && !(path.is_file()
            && input::open(job.context, path).is_ok_and(|found| digest(&found) == digest(data)))
}

fn add_kernels(job: &Job, survey: &Survey, part: &Part, output: &Path) -> Result<Outcome> {
    let has_gfx = |donor: &Part| donor.has(Format::GFX_OBJECT) || donor.has(Format::GFX_BINARY);
    if !part.has(Format::GFX_BINARY)
        && job
            .donors
            .files
            .iter()
            .flat_map(|donor| &donor.parts)
            .any(has_gfx)
    {
        return Err(Error::refused(
            "GFX code cannot be added to a linked file, as only Intel's linker knows its form",
        )
        .hint("link with xilink"));
    }
    let existing = &survey.side_libraries;
    let destination = paths::destination(output)?;
    let folder = folder_of(destination.as_deref().unwrap_or(output));
    let beside = |path: &Path| folder.join(path.file_name().unwrap_or_default());
    let mut outcome = Outcome {
        file: survey.inventory.root.data.clone(),
        companion: None,
        side_libraries: Vec::new(),
    };
    outcome.side_libraries.extend(
        existing
            .iter()
            .map(|library| (beside(library.path()), library.inventory.root.data.clone())),
    );
    let missing = kernels::missing(survey);
    let Some(object) = part
        .node
        .object()?
        .filter(|_| !missing.is_empty() && !job.options.embed)
    else {
        return Ok(outcome);
    };
    if !object.is_x86_64() {
        return Err(
            Error::unsupported("a side library can be written only for x86-64")
                .hint("give --embed"),
        );
    }
    let name = destination
        .as_deref()
        .and_then(Path::file_name)
        .ok_or_else(|| Error::refused("the output must be a file, as a library goes beside it"))?;

    let mut images = kernels::gather(job, survey, &missing)?;
    let platform = Platform::of(&object);
    // A name that the file already needs is used again. The loader expands `$` in a name, so ours are plain.
    let needed: Vec<PathBuf> = side_libraries(survey.path(), &part.host.libraries)
        .iter()
        .map(|path| beside(path))
        .collect();
    let absent = needed
        .iter()
        .find(|path| {
            outcome
                .side_libraries
                .iter()
                .all(|(found, _)| found != *path)
        })
        .cloned();
    let mut path =
        absent.unwrap_or_else(|| folder.join(side_library_name(&Name::of_path(name), platform)));
    if let Some(position) = outcome
        .side_libraries
        .iter()
        .position(|(found, _)| *found == path)
    {
        outcome.side_libraries.remove(position);
        images.splice(
            0..0,
            existing[position].code().map(|code| code.image.clone()),
        );
    }
    let runtime = kernels::runtime(job, survey, existing, platform);
    let (major, version) = (
        runtime.as_ref().and_then(runtime_version),
        kernels::record_version(runtime.as_ref(), &images),
    );
    let loan = major
        .is_some_and(|number| number < RUNTIME_ACROSS_FILES)
        .then(|| loan_for(&images, version, &outcome.file))
        .transpose()?;
    if loan.is_some() && (platform == Platform::Windows || !needed.is_empty()) {
        let cause = "its SYCL runtime, from before 2024, takes kernels only from the file itself, which can be \
                     arranged once and only in ELF";
        return Err(Error::refused(cause).hint("give --embed"));
    }
    let library = |path: &Path| {
        let startup = Startup {
            loan,
            ..sycl_object::registration(&images, version, false)?
        };
        startup.shared_library(
            platform,
            &Name::of_path(path.file_name().unwrap_or_default()),
            runtime.as_slice(),
        )
    };
    // A program that was renamed still needs the library of its old name.
    if !job.options.dry_run
        && !needed.contains(&path)
        && holds_other_bytes(job, &path, &library(&path)?)
    {
        let unique = format!(
            "{}.{:.12}",
            Name::of_path(name).text(),
            examine::sha256(&library(&path)?)?
        );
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
            Platform::Linux | Platform::LinuxAarch64 => elf_needed::add_needed(
                &object,
                &[b"$ORIGIN/", own_name.as_bytes()].concat().into(),
                loan,
            )?,
            Platform::Windows => pe_import::add_import(&object, &own_name, DLL_EXPORT)?,
        };
        if pe_import::is_signed(&object)
            || object
                .sections_where(|name| name.ends_with(b"signature") || *name == ".sign")
                .next()
                .is_some()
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
            return Err(Error::refused(cause).hint("give --embed"));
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
    Ok(Loan {
        token,
        size: (images.len() as u64 * sycl::record_size(version)) as u32,
    })
}

fn side_library_name(file: &Name, platform: Platform) -> String {
    let (text, ending) = (
        file.text(),
        SIDE_LIBRARY_ENDINGS[usize::from(platform == Platform::Windows)],
    );
    let is_plain = text.len() <= 200
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._+- ".contains(&byte));
    let digest = || examine::sha256(&file.to_vec().into()).unwrap_or_default();
    if is_plain {
        format!("{text}{ending}")
    } else {
        format!("{}_{:.8}{ending}", safe_part(&text, 100), digest())
    }
}
