//! Turns each command's arguments into calls of the libraries.

mod diff;
mod install;
mod list;
mod size;
mod verify;

use std::path::{Path, PathBuf};

use fatbundle_bundler::{Pack, PackFormat, Repair, replace, restore, thin, wrap};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::input::{self, Found};
use fatbundle_unbundler::text::count;
use fatbundle_unbundler::{Extraction, Inventory, parallel};
use serde::Serialize;

use crate::arguments::{self, Command, Format};
use crate::console::{self, Status};

pub fn run(command: Command) -> Result<Status> {
    let warnings = match command {
        Command::List(arguments) => return list::run(&arguments),
        Command::Verify(arguments) => return verify::run(arguments),
        Command::Size(arguments) => return size::run(&arguments),
        Command::Diff(arguments) => return diff::run(&arguments),
        Command::Links { folder } => return install::links(&folder),
        Command::Completions { shell } => return install::completions(shell),
        Command::Man { folder } => return install::man_pages(&folder),
        Command::Ar(_) | Command::Lib(_) => return Err(Error::refused("`ar` and `lib` must be the first argument")),
        Command::Extract(arguments) => extract(&arguments)?,
        Command::Pack(arguments) => pack(arguments)?,
        Command::Repair(arguments) => repair(arguments)?,
        Command::Wrap(arguments::Wrap { from, manifest, image, host, record_version, output }) => {
            let source = from
                .map(wrap::Source::Donor)
                .or(manifest.map(wrap::Source::Manifest))
                .unwrap_or(wrap::Source::Images(image));
            wrap::Wrap { source, host, record_version }.write(&output)?
        }
        Command::Thin(arguments::Thin { file, keep, drop, force, output }) => {
            thin::Thin { keep, drop, force }.write(&file, &output)?
        }
        Command::Replace(arguments::Replace { file, image: (target, image), place, output }) => {
            let mut selection = place.selection();
            selection.targets.push(target.text().into());
            replace::write(&file, &selection, &image, &output)?
        }
    };
    console::warn(warnings);
    Ok(Status::Done)
}

fn extract(arguments: &arguments::Extract) -> Result<Vec<String>> {
    let mut extraction = Extraction::default();
    (extraction.selection, extraction.host, extraction.disassemble) =
        (arguments.filter.selection(), arguments.host, arguments.disassemble);
    let files = extraction.run(&Inventory::open(&arguments.file)?.with_side_files(), &arguments.output)?.images;
    let hosts = if arguments.host { ", the host code" } else { "" };
    console::print(&format!(
        "wrote {}{hosts} and manifest.json to {}\n",
        count(files.len(), "image"),
        Name::of_path(&arguments.output)
    ))?;
    let has_no_text =
        arguments.disassemble && files.iter().all(|file| file.extension().is_none_or(|extension| extension != "spv"));
    Ok(Vec::from_iter(
        has_no_text.then(|| "no image is SPIR-V, so nothing was disassembled; `llvm-dis` reads bitcode".into()),
    ))
}

fn pack(arguments: arguments::Pack) -> Result<Vec<String>> {
    if let Some(manifest) = &arguments.manifest {
        return restore::write(manifest, &arguments.output);
    }
    let mut pack = Pack::default();
    (pack.host, pack.member) = (arguments.host, arguments.member);
    arguments.image.into_iter().for_each(|(target, file)| _ = pack.add_image(target, file));
    (pack.compress, pack.compress_version) = (arguments.compress, arguments.compress_version);
    pack.format = arguments.format.map(|format| match format {
        Format::Clang => PackFormat::Clang,
        Format::OffloadBinary => PackFormat::OffloadBinary,
        Format::Mic => PackFormat::Mic,
        Format::Gfx => PackFormat::Gfx,
    });
    Ok(pack.write(&arguments.output)?.warnings)
}

fn repair(arguments: arguments::Repair) -> Result<Vec<String>> {
    let mut repair = Repair::default();
    (repair.from, repair.compiler, repair.dry_run) = (arguments.from, arguments.compiler, arguments.dry_run);
    let output = arguments.output.as_ref().unwrap_or(&arguments.file);
    // A reader that has gone away is no reason to stop half-way.
    let say =
        |line: String| if output == Path::new("-") { console::note(line) } else { _ = console::print(&(line + "\n")) };
    let announce = |step: &str| say(format!("{} {step}", if arguments.dry_run { "would" } else { "will" }));
    let report =
        repair.write_announcing(&arguments.file, output, &announce).map_err(|error| error.in_file(&arguments.file))?;
    console::warn(&report.warnings);
    match (report.steps.is_empty(), arguments.dry_run) {
        (true, _) => say(format!("{}: nothing to repair", Name::of_path(&arguments.file))),
        (false, false) => say(format!("{}: repaired and verified", Name::of_path(output))),
        (false, true) => {}
    }
    Ok(Vec::new())
}

/// Works on the files in parallel, and hands over the results in order, a few at a time.
fn for_each_file<T: Send>(
    paths: &[PathBuf],
    work: impl Fn(&Found) -> Result<T> + Sync,
    mut show: impl FnMut(&Found, Result<T>) -> Result<()>,
) -> Result<()> {
    let files = input::walk(paths);
    if files.is_empty() {
        return Err(Error::new(fatbundle_format::ErrorKind::NoMatch, "the folder holds no regular file"));
    }
    for batch in files.chunks(256) {
        let results = parallel::map(batch, |found| {
            found.error.clone().map_or_else(|| work(found), Err).map_err(|error| error.in_file(&found.path))
        });
        batch.iter().zip(results).try_for_each(|(found, result)| show(found, result))?;
    }
    Ok(())
}

/// The frame of every JSON report on several files.
#[derive(Serialize)]
struct Report<T> {
    schema: u32,
    files: Vec<FileReport<T>>,
}

#[derive(Serialize)]
struct FileReport<T> {
    path: String,
    error: Option<String>,
    #[serde(flatten)]
    contents: T,
}

impl<T: Serialize> Report<T> {
    fn new() -> Self {
        Self { schema: 1, files: Vec::new() }
    }

    fn add(&mut self, path: &Path, error: Option<&Error>, contents: T) {
        self.files.push(FileReport {
            path: path.to_string_lossy().into(),
            error: error.map(Error::to_string),
            contents,
        });
    }
}

/// A name in JSON: its text, or where it is not UTF-8, its escaped form.
fn json_name(name: &Name) -> String {
    str::from_utf8(name).map_or_else(|_| name.to_string(), str::to_owned)
}
