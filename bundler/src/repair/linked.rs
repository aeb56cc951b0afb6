//! Mends a program or shared library without relinking: its kernels go into a library beside it, which it then needs.

use std::path::{Path, PathBuf};

use fatbundle_format::container::{Format, sycl, sycl_object};
use fatbundle_format::host::startup::{DLL_EXPORT, Platform, RecordRoom, Startup};
use fatbundle_format::host::{elf_needed, pe_import};

use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::digest;
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::paths::{self, folder_of};
use fatbundle_unbundler::io::{input, system};
use fatbundle_unbundler::model::{Inventory, Unit};
use fatbundle_unbundler::runtime::sycl::{
    KERNEL_LIBRARY_ENDINGS, kernel_libraries, runtime_version,
};
use fatbundle_unbundler::wording::count;

use super::job::{Job, Outcome};
use super::{embed, images, kernels, targets};

/// Earlier runtimes look for a kernel only among the records that lie in the same file as its name.
const RUNTIME_ACROSS_FILES: u32 = 7;

pub(super) fn repair(job: &Job, mut inventory: Inventory, output: &Path) -> Result<Outcome> {
    let side_files = std::mem::take(&mut inventory.side_files);
    let original = Unit::scan(inventory.root.location.clone(), inventory.root.data.clone());
    images::restore(job, &mut inventory)?;
    targets::add(job, &mut inventory)?;
    inventory.side_files = side_files;
    embed::add(job, &mut inventory)?;
    if !job.report.borrow().steps.is_empty() {
        crate::linked::check_signature(
            &original,
            job.permissions,
            &mut job.report.borrow_mut().warnings,
        )?;
    }
    let outcome = add_kernels(job, &inventory, &inventory.root, output)?;
    let is_own = |path: &Path| {
        inventory
            .side_files
            .iter()
            .any(|side| paths::same_file(side.file.path.name(), path))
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
    let digest = |data: &Region| digest::sha256(data).ok();
    path.symlink_metadata().is_ok()
        && !(path.is_file()
            && input::open(job.context, path).is_ok_and(|found| digest(&found) == digest(data)))
}

fn add_kernels(job: &Job, inventory: &Inventory, unit: &Unit, output: &Path) -> Result<Outcome> {
    let has_other_changes = !job.report.borrow().steps.is_empty();
    let has_gfx = |donor: &Unit| donor.has(Format::GFX_OBJECT) || donor.has(Format::GFX_BINARY);
    if !unit.has(Format::GFX_BINARY)
        && job
            .donors
            .files
            .iter()
            .flat_map(Inventory::units)
            .any(has_gfx)
    {
        return Err(Error::refused(
            "GFX code cannot be added to a linked file, as only Intel's linker knows its form",
        )
        .hint("link with xilink"));
    }
    let existing: &Vec<&Inventory> = &inventory.with_loaded_side_files().skip(1).collect();
    let destination = paths::destination(output)?.map(|found| found.path);
    let folder = folder_of(destination.as_deref().unwrap_or(output));
    let beside = |path: &Path| folder.join(path.file_name().unwrap_or_default());
    let mut outcome = Outcome {
        file: inventory.root.data.clone(),
        companion: None,
        side_libraries: Vec::new(),
    };
    outcome.side_libraries.extend(
        existing
            .iter()
            .map(|library| (beside(library.path().name()), library.root.data.clone())),
    );
    let missing = kernels::missing(inventory);
    let Some(object) = unit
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

    let mut images = kernels::gather(job, inventory, &missing)?;
    let platform = Platform::of(&object);
    // A name that the file already needs is used again. The loader expands `$` in a name, so ours are plain.
    let needed: Vec<PathBuf> = kernel_libraries(&inventory.file, &unit.host().libraries)
        .iter()
        .map(|file| beside(file.path.name()))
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
            existing[position]
                .own_entries()
                .into_iter()
                .map(|code| code.image().clone()),
        );
    }
    let runtime = kernels::runtime(job, inventory, existing, platform);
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
            record_room: loan,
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
            digest::sha256(&library(&path)?)?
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
        if !has_other_changes {
            let warnings = &mut job.report.borrow_mut().warnings;
            crate::linked::check_signature(unit, job.permissions, warnings)?;
        }
        if inventory
            .path()
            .name()
            .metadata()
            .is_ok_and(|metadata: std::fs::Metadata| {
                system::ownership(&metadata).mode & 0o6000 != 0
            })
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

fn loan_for(images: &[Image], version: u16, file: &Region) -> Result<RecordRoom> {
    let digest = digest::sha256(file)?;
    let token = u64::from_str_radix(&digest[..16], 16).unwrap_or_default() | 1 << 63;
    Ok(RecordRoom {
        token,
        size: (images.len() as u64 * sycl::record_size(version)) as u32,
    })
}

fn side_library_name(file: &Name, platform: Platform) -> String {
    let (text, ending) = (
        file.text(),
        KERNEL_LIBRARY_ENDINGS[usize::from(platform == Platform::Windows)],
    );
    let is_plain = text.len() <= 200
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._+- ".contains(&byte));
    let digest = || digest::sha256(&file.to_vec().into()).unwrap_or_default();
    if is_plain {
        format!("{text}{ending}")
    } else {
        format!("{}_{:.8}{ending}", safe_part(&text, 100), digest())
    }
}
