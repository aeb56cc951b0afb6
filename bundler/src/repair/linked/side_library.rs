//! Writes the SYCL kernels of a linked file into a library beside it, which it then needs.

use std::path::{Path, PathBuf};

use fatbundle_format::container::{sycl, sycl_object};
use fatbundle_format::host::startup::{DLL_EXPORT, Platform, RecordRoom};
use fatbundle_format::host::{Object, elf_needed, pe_import};
use fatbundle_format::{Error, Image, Name, Region, Result};
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::{input, paths, system};
use fatbundle_unbundler::runtime::sycl::{KERNEL_LIBRARY_ENDINGS, runtime_version};
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Inventory, digest};

use super::{kernels, sycl_runtime};
use crate::repair::job::Job;
use crate::repair::subject::{SideLibrary, Subject};
use crate::repair::units::object;

/// Earlier runtimes look for a kernel only among the records that lie in the same file as its name.
const RUNTIME_ACROSS_FILES: u32 = 7;
const SET_USER_OR_GROUP_ID: u32 = 0o6000;
/// A longer name could pass the limit of a file system, once it has its ending.
const LONGEST_PLAIN_NAME: usize = 200;

/// A side library that is yet to be given its name.
struct Contents {
    images: Vec<Image>,
    platform: Platform,
    runtime: Option<Name>,
    record_room: Option<RecordRoom>,
}

impl Contents {
    fn encode(&self, path: &Path) -> Result<Region> {
        let version = sycl_runtime::record_version(self.runtime.as_ref(), &self.images);
        let mut startup = sycl_object::registration(&self.images, version, false)?;
        startup.record_room = self.record_room;
        startup.shared_library(self.platform, &file_name(path), self.runtime.as_slice())
    }
}

/// Gives `subject` a side library with the kernels that nothing registers, if there are any.
pub(super) fn add(job: &Job, subject: &mut Subject) -> Result<()> {
    let file = &subject.current;
    let missing = kernels::missing(file);
    if missing.is_empty() {
        return Ok(());
    }
    let host = object(&file.root)?;
    let output = require_possible(subject, &host)?;
    let platform = Platform::of(&host);

    // A library that the file needs and has lost is written again, under its name.
    let mut path = output.with_file_name(library_name(&file_name(&output), platform));
    if let Some(lost) = file.side_files.iter().find(|it| it.contents.is_none()) {
        path.set_file_name(lost.file.path.file_name());
    }
    let mut side_files = file.side_files.iter();
    let replaced = side_files.position(|it| path.ends_with(it.file.path.file_name()));

    let mut contents = Contents {
        images: Vec::new(),
        platform,
        runtime: sycl_runtime::find(job, file, platform)?,
        record_room: None,
    };
    let needs_room = needs_record_room(file, &contents)?;
    if let Some(old) = replaced.and_then(|position| file.side_files[position].inventory()) {
        contents.images.extend(old.root.images().cloned());
    }
    contents
        .images
        .extend(kernels::gather(job, file, &missing)?);
    if needs_room {
        contents.record_room = Some(record_room(&file.root.data, &contents)?);
    }

    if !job.options.dry_run {
        let library = place(job, subject, &contents, path, replaced.is_some())?;
        path = library.path.clone();
        subject.new_side_library = Some(library);
    }
    job.step(format!(
        "write the device code for {} to {}, which must stay beside the output",
        count(kernels::missing(&subject.current).len(), "kernel"),
        Name::of_path(&path)
    ));

    if let Some(position) = replaced {
        subject.current.side_files.remove(position);
        return Ok(());
    }
    let name = file_name(&path);
    job.step(format!("make the output load {name} when it starts"));
    let data = match platform {
        Platform::Linux | Platform::LinuxAarch64 => {
            let needed = [b"$ORIGIN/", name.as_bytes()].concat().into();
            elf_needed::add_needed(&host, &needed, contents.record_room)?
        }
        Platform::Windows => pe_import::add_import(&host, &name, DLL_EXPORT)?,
    };
    job.replace(&mut subject.current, data)
}

/// Fails where the output could not load a side library. Returns its path, behind any links.
fn require_possible(subject: &Subject, host: &Object) -> Result<PathBuf> {
    if !host.is_x86_64() {
        let refusal = Error::unsupported("a side library can be written only for x86-64");
        return Err(refusal.hint("give --embed"));
    }
    let output = subject.output.clone().unwrap_or_default();
    let own_path = subject.original.path().on_disk();
    if own_path.is_some_and(has_set_id) || has_set_id(&output) {
        let cause = "the loader does not let a set-user-ID or set-group-ID program need a library beside it";
        return Err(Error::refused(cause).hint("give --embed"));
    }

    match paths::destination(&output)? {
        Some(found) => {
            Ok(paths::folder_of(&found.path).join(found.path.file_name().unwrap_or_default()))
        }
        None => Err(Error::refused(
            "the output must be a file, as a library goes beside it",
        )),
    }
}

fn has_set_id(path: &Path) -> bool {
    let metadata = path.metadata();
    metadata.is_ok_and(|it| system::ownership(&it).mode & SET_USER_OR_GROUP_ID != 0)
}

/// Returns whether the runtime wants the records in `file` itself. Fails where they cannot be.
fn needs_record_room(file: &Inventory, contents: &Contents) -> Result<bool> {
    let version = contents.runtime.as_ref().and_then(runtime_version);
    if version.is_none_or(|version| version >= RUNTIME_ACROSS_FILES) {
        return Ok(false);
    }
    if contents.platform == Platform::Windows || !file.side_files.is_empty() {
        let cause = "its SYCL runtime, from before 2024, takes kernels only from the file itself, \
                     which can be arranged once and only in ELF";
        return Err(Error::refused(cause).hint("give --embed"));
    }
    Ok(true)
}

fn record_room(file: &Region, contents: &Contents) -> Result<RecordRoom> {
    let version = sycl_runtime::record_version(contents.runtime.as_ref(), &contents.images);
    Ok(RecordRoom {
        // With its top bit set, the token is no address or size that the file holds by chance.
        token: digest::fingerprint(file)? as u64 | 1 << 63,
        size: (contents.images.len() as u64 * sycl::record_size(version)) as u32,
    })
}

/// Returns the library at `path`. Where another file lies there, it gets a name of its own, unless
/// the output `needs_this_name`.
fn place(
    job: &Job,
    subject: &Subject,
    contents: &Contents,
    mut path: PathBuf,
    needs_this_name: bool,
) -> Result<SideLibrary> {
    let mut data = contents.encode(&path)?;
    // A program that was renamed still needs the library of its old name.
    if !needs_this_name && holds_other_bytes(job, &path, &data)? {
        let stem = path.with_extension("").with_extension("");
        let unique = format!("{}.{:.12}", file_name(&stem), digest::sha256(&data)?);
        path.set_file_name(library_name(&unique.into(), contents.platform));
        data = contents.encode(&path)?;
    }

    let mut old_libraries = subject.original.side_files.iter();
    let is_own = old_libraries.any(|old| paths::same_file(old.file.path.name(), &path));
    if !is_own && holds_other_bytes(job, &path, &data)? {
        let cause =
            "the output needs a library of this name beside it, and this one is another file's";
        let refusal = Error::refused(cause).hint("write the output to another folder");
        return Err(refusal.in_file(&path));
    }
    Ok(SideLibrary { path, data })
}

fn holds_other_bytes(job: &Job, path: &Path, data: &Region) -> Result<bool> {
    if !path.is_file() {
        return Ok(path.symlink_metadata().is_ok());
    }
    Ok(digest::sha256(&input::open(job.context, path)?)? != digest::sha256(data)?)
}

fn file_name(path: &Path) -> Name {
    Name::of_path(path.file_name().unwrap_or_default())
}

/// Returns the name of the side library of `file`. It is plain, as the loader expands `$` in it.
fn library_name(file: &Name, platform: Platform) -> String {
    let [elf_ending, windows_ending] = KERNEL_LIBRARY_ENDINGS;
    let ending = match platform {
        Platform::Linux | Platform::LinuxAarch64 => elf_ending,
        Platform::Windows => windows_ending,
    };
    let text = file.text();
    let mut bytes = text.bytes();
    let is_plain = bytes.all(|byte| byte.is_ascii_alphanumeric() || b"._+- ".contains(&byte));
    if is_plain && text.len() <= LONGEST_PLAIN_NAME {
        return format!("{text}{ending}");
    }

    let digest = digest::sha256(&file.to_vec().into()).unwrap_or_default();
    let start = safe_part(&text, LONGEST_PLAIN_NAME / 2);
    format!("{start}_{digest:.8}{ending}")
}
