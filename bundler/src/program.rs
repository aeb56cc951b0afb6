//! Finds and runs a vendor's program, such as a compiler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::io::{input, process, system};

use crate::output::Outputs;

/// Threads take turns to create files in one folder, so many inputs are spread over several.
const INPUTS_IN_A_FOLDER: usize = 256;

/// The variables that name a toolkit, whose programs are in its `bin`.
const TOOLKITS: [&str; 5] = [
    "CUDA_PATH",
    "CUDA_HOME",
    "CUDAToolkit_ROOT",
    "HIP_PATH",
    "ROCM_PATH",
];

/// A larger output is kept in a temporary file. A job may need more outputs than a process may keep
/// open, so the smaller ones are not.
const LARGEST_IN_MEMORY: u64 = 4 << 20;

/// A program, with the flags that it is to get.
#[derive(Clone)]
pub(crate) struct Program {
    /// Its path, or its name on `PATH`.
    pub path: PathBuf,
    /// What comes before the names of its inputs.
    pub flags: Vec<String>,
}

/// A file for a program to read.
pub(crate) struct InputFile {
    /// Its name in the temporary folder. A member's own name could pass for an option.
    pub name: String,
    /// Its bytes.
    pub data: Region,
}

/// What a program wrote, and what it said on the way.
pub(crate) struct ProgramOutput {
    /// The file that it wrote.
    pub data: Region,
    /// What it printed, indented and fit for a terminal.
    pub messages: String,
}

impl Program {
    /// Reads a program with its flags, quoted as in a shell.
    ///
    /// `source` names the option or variable that gave the command.
    pub fn parse(command: &str, source: &str) -> Result<Self> {
        if Path::new(command).is_file() {
            return Ok(Self::at(command.into()));
        }

        let mut escaped = command.to_owned();
        if system::WINDOWS {
            escaped = command.replace('\\', "\\\\");
        }
        let mut words = shlex::split(&escaped).unwrap_or_default();
        if words.is_empty() {
            let cause = format!("the {source} command is empty, or has an open quote");
            return Err(Error::refused(cause));
        }
        Ok(Self {
            path: words.remove(0).into(),
            flags: words,
        })
    }

    /// Returns the program at `path`, without flags.
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            flags: Vec::new(),
        }
    }

    /// Returns the program that the environment variable names, if that is set.
    pub fn from_variable(variable: &str) -> Result<Option<Self>> {
        match env::var(variable) {
            Ok(command) if !command.is_empty() => Self::parse(&command, variable).map(Some),
            _ => Ok(None),
        }
    }

    /// Returns the first of `names` that is on `PATH` or in a toolkit.
    pub fn on_path(names: &[impl AsRef<str>]) -> Option<Self> {
        let search_path = env::var_os("PATH").unwrap_or_default();
        let mut folders: Vec<PathBuf> = env::split_paths(&search_path).collect();
        for toolkit in TOOLKITS.iter().filter_map(env::var_os) {
            folders.push(Path::new(&toolkit).join("bin"));
        }
        folders.retain(|folder| folder.is_absolute());

        let folders = env::join_paths(folders).ok()?;
        let mut names = names.iter();
        let path = names.find_map(|name| which::which_in(name.as_ref(), Some(&folders), ".").ok());
        path.map(Self::at)
    }

    /// Finds a program as a build would: by the environment variable, and else by `names`.
    pub fn find(variable: &str, names: &[impl AsRef<str>]) -> Result<Option<Self>> {
        Ok(Self::from_variable(variable)?.or_else(|| Self::on_path(names)))
    }

    /// Returns the folder that holds the program itself, behind any links.
    pub fn real_folder(&self) -> Option<PathBuf> {
        let real_path = which::which(&self.path).ok()?.canonicalize().ok()?;
        Some(real_path.parent()?.to_owned())
    }

    /// Runs `PROGRAM FLAGS INPUTS -o OUTPUT` on files in a temporary folder.
    ///
    /// Cancelling ends the program and its children.
    pub fn run(
        &self,
        context: &Context,
        inputs: &[InputFile],
        output_name: &str,
    ) -> Result<ProgramOutput> {
        let _guard = context.guard();
        let folder = tempfile::Builder::new().prefix("fatbundle-").tempdir();
        let folder = folder.map_err(|error| Error::io("create a temporary file", &error))?;
        let input_paths = write_inputs(context, folder.path(), inputs)?;
        let output_path = folder.path().join(output_name);

        let mut command = Command::new(&self.path);
        command.args(&self.flags).args(&input_paths);
        command.arg("-o").arg(&output_path);
        command.env("TMPDIR", folder.path());
        let ended = process::run(context, &mut command)?;
        // This is faster on all cores. What is left goes with the folder.
        context.map(&input_paths, std::fs::remove_file);

        let messages = printable(&[ended.output, ended.messages].concat());
        if !ended.status.success() {
            return Err(self.failure(&format!("failed ({})", ended.status), &messages));
        }
        if !output_path.is_file() {
            return Err(self.failure("wrote no output", &messages));
        }
        let data = keep(context, &output_path)?;
        Ok(ProgramOutput { data, messages })
    }

    fn failure(&self, what: &str, messages: &str) -> Error {
        let mut cause = format!("{} {what}", Name::of_path(&self.path));
        if !messages.is_empty() {
            cause += &format!(":\n{messages}");
        }
        Error::refused(cause)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Name::of_path(&self.path).fmt(f)?;
        for flag in &self.flags {
            write!(f, " {}", Name::from(flag.as_str()))?;
        }
        Ok(())
    }
}

/// Writes the inputs into `folder`, and returns their paths.
fn write_inputs(context: &Context, folder: &Path, inputs: &[InputFile]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for (number, some) in inputs.chunks(INPUTS_IN_A_FOLDER).enumerate() {
        let mut own_folder = folder.to_owned();
        if number > 0 {
            own_folder.push(number.to_string());
            let made = std::fs::create_dir(&own_folder);
            made.map_err(|error| Error::io("create a temporary file", &error))?;
        }
        paths.extend(some.iter().map(|input| own_folder.join(&input.name)));
    }

    let mut files = Vec::new();
    for (path, input) in paths.iter().zip(inputs) {
        files.push((path, input.data.clone()));
    }

    let mut outputs = Outputs::new(context).in_hidden_folder();
    outputs.stage_all(&files)?;
    outputs.commit()?;
    Ok(paths)
}

/// Returns the bytes of a file whose folder is about to go.
fn keep(context: &Context, path: &Path) -> Result<Region> {
    let data = input::open(context, path)?;
    if data.len() < LARGEST_IN_MEMORY {
        return Ok(data.to_vec()?.into());
    }
    Spool::new(context).keep(&data)
}

/// A compiler quotes names from its inputs, which must not steer the terminal.
fn printable(messages: &[u8]) -> String {
    let mut lines = Vec::new();
    for line in messages.split(|&byte| byte == b'\n') {
        let line = line.trim_ascii_end();
        if !line.is_empty() {
            lines.push(format!("    {}", Name::from(line)));
        }
    }
    lines.join("\n")
}
