//! What the bundler is asked to do.

use std::path::PathBuf;

use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::io::system;

use super::ids;
use crate::compat::dialect::Dialect;
use crate::compat::llvm_options::{Options, usage};

/// The flag that says whether an object gets a `.tgtsym` section.
pub const TARGET_SYMBOLS: &str = "add-target-symbols-to-bundled-object";

/// What the bundler does with its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It joins the inputs into one file.
    Bundle,
    /// It writes a file for each target.
    Unbundle,
    /// It prints the ids in the input.
    List,
    /// It tells by its status whether the input has a target.
    CheckSection,
}

/// The kind of file that `-type` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    /// A text file, in which the given string starts a comment.
    Text(&'static str),
    /// A file that is bundled as plain bytes.
    Binary,
    /// An object, which keeps the other targets in sections.
    Object,
    /// An archive, which is unbundled to an archive for each target.
    Archive,
    /// An archive, which is unbundled to one object for each target.
    ArchiveToObject,
    /// An archive, which is unbundled to temporary files and a list of them for each target.
    ArchiveToList,
}

/// The command line of the bundler.
pub struct Request {
    /// All options, as they were given.
    pub options: Options,
    /// What is to be done.
    pub mode: Mode,
    /// The kind of the files.
    pub file_type: FileType,
    /// The target ids, as they were typed.
    pub targets: Vec<Name>,
    /// The files to read. In every mode but bundling there is exactly one.
    pub inputs: Vec<PathBuf>,
    /// The files to write.
    pub outputs: Vec<PathBuf>,
}

impl Request {
    /// Reads the `options`, and checks the rules that all modes share.
    pub fn new(options: Options) -> Result<Self> {
        require(
            options.positional.is_empty(),
            "files are given with -input and -output",
        )?;
        let file_type = file_type(&options)?;
        let inputs = files(&options, "input", "inputs")?;
        let outputs = files(&options, "output", "outputs")?;
        let mode = mode(&options)?;
        let targets = options.list("targets");

        require(
            mode == Mode::Bundle || inputs.len() == 1,
            "this mode takes exactly one -input",
        )?;
        require(
            mode == Mode::Unbundle || options.last("excluded-targets").is_none(),
            "-excluded-targets needs -unbundle",
        )?;
        if mode != Mode::List {
            require(!targets.is_empty(), "-targets is missing")?;
            ids::check(&targets)?;
        }
        Ok(Self {
            options,
            mode,
            file_type,
            targets,
            inputs,
            outputs,
        })
    }

    /// Returns the dialect to write.
    pub fn dialect(&self) -> Result<Dialect> {
        let has_intel_option = self.options.last("base-temp-dir").is_some()
            || self.options.setting(TARGET_SYMBOLS).is_some();
        let has_intel_target = self.targets.iter().any(is_intel_only);
        Dialect::choose(has_intel_option || has_intel_target)
    }

    /// Returns whether the input must be an archive.
    pub fn takes_archive(&self) -> bool {
        matches!(
            self.file_type,
            FileType::Archive | FileType::ArchiveToObject | FileType::ArchiveToList
        )
    }

    /// Returns how many of the targets are hosts.
    pub fn host_count(&self) -> usize {
        self.targets.iter().filter(|id| ids::is_host(id)).count()
    }
}

/// Fails with the `rule` as its message, unless `condition` holds.
pub fn require(condition: bool, rule: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(usage(rule)) }
}

fn mode(options: &Options) -> Result<Mode> {
    let mut modes = Vec::new();
    if options.has("list") {
        modes.push(Mode::List);
    }
    if options.has("unbundle") {
        modes.push(Mode::Unbundle);
    }
    if options.has("check-section") {
        modes.push(Mode::CheckSection);
    }
    require(
        modes.len() <= 1,
        "-list, -unbundle and -check-section exclude each other",
    )?;
    Ok(modes.pop().unwrap_or(Mode::Bundle))
}

fn file_type(options: &Options) -> Result<FileType> {
    let Some(name) = options.last("type") else {
        return Err(usage("-type is missing"));
    };
    match &*name.text() {
        "i" | "ii" | "cui" | "hipi" => Ok(FileType::Text("//")),
        "d" | "s" => Ok(FileType::Text("#")),
        "ll" => Ok(FileType::Text(";")),
        "bc" | "gch" | "ast" => Ok(FileType::Binary),
        "o" => Ok(FileType::Object),
        "a" => Ok(FileType::Archive),
        "ao" => Ok(FileType::ArchiveToObject),
        "aoo" => Ok(FileType::ArchiveToList),
        _ => Err(usage(format!("`{name}` is no file type"))),
    }
}

/// Returns the files of an option that is either repeated, or in its plural form takes a list.
fn files(options: &Options, single: &'static str, plural: &'static str) -> Result<Vec<PathBuf>> {
    require(
        options.last(single).is_none() || options.last(plural).is_none(),
        &format!("-{single} and -{plural} cannot be used together"),
    )?;
    let mut names = options.list(plural);
    names.extend(options.all(single).cloned());
    Ok(names
        .iter()
        .map(|name| system::path_from_bytes(name))
        .collect())
}

fn is_intel_only(id: &Name) -> bool {
    let target = Target::new(id.clone());
    matches!(target.model, Model::Sycl | Model::Fpga) || target.parts().arch.starts_with("spir64")
}
