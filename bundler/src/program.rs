//! Finds and runs a vendor's program, such as a compiler.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::output::Outputs;
use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::spool::Spool;
use fatbundle_unbundler::io::{input, process, system};

/// The variables that name a toolkit, whose programs are in its `bin`.
const TOOLKITS: [&str; 5] = [
    "CUDA_PATH",
    "CUDA_HOME",
    "CUDAToolkit_ROOT",
    "HIP_PATH",
    "ROCM_PATH",
];

const LARGEST_IN_MEMORY: u64 = 4 << 20;

#[derive(Clone)]
pub(crate) struct Program {
    pub path: PathBuf,
    pub flags: Vec<String>,
}

/// What a program wrote, and what it said on the way.
pub(crate) struct Ran {
    pub output: Region,
    pub messages: String,
}

impl Program {
    /// A program with its flags, quoted as in a shell. `source` names the option or variable that gave it.
    pub fn parse(command: &str, source: &str) -> Result<Self> {
        let escaped = if system::WINDOWS {
            command.replace('\\', "\\\\")
        } else {
            command.into()
        };
        let words = if Path::new(command).is_file() {
            Some(vec![command.into()])
        } else {
            shlex::split(&escaped)
        };
        let mut flags = words.filter(|words| !words.is_empty()).ok_or_else(|| {
            Error::refused(format!(
                "the {source} command is empty, or has an open quote"
            ))
        })?;
        Ok(Self {
            path: flags.remove(0).into(),
            flags,
        })
    }

    /// As a build would find it: by the first of `variables` that is set, else by `names` on `PATH` or in a toolkit.
    pub fn find(variables: &[&str], names: &[impl AsRef<str>]) -> Result<Option<Self>> {
        let set = |name: &&str| {
            Some(Self::parse(
                &std::env::var(name).ok().filter(|value| !value.is_empty())?,
                name,
            ))
        };
        if let Some(named) = variables.iter().find_map(set) {
            return named.map(Some);
        }
        let toolkits = TOOLKITS
            .iter()
            .filter_map(std::env::var_os)
            .map(|root| Path::new(&root).join("bin"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&path)
            .chain(toolkits)
            .filter(|folder| folder.is_absolute());
        let folders = std::env::join_paths(folders).ok();
        let found = names
            .iter()
            .find_map(|name| which::which_in(name.as_ref(), folders.as_ref(), ".").ok());
        Ok(found.map(|path| Self {
            path,
            flags: Vec::new(),
        }))
    }

    /// Runs `PROGRAM FLAGS INPUTS -o OUTPUT`. Cancelling ends the program and its children.
    ///
    /// The files get these names in a temporary folder, so the caller must choose them: a member's
    /// own name could pass for an option.
    pub fn run(&self, context: &Context, inputs: &[(String, Region)], output: &str) -> Result<Ran> {
        let _guard = context.guard();
        let folder = tempfile::Builder::new().prefix("fatbundle-").tempdir();
        let folder = folder.map_err(|error| Error::io("create a temporary file", &error))?;
        let paths: Vec<PathBuf> = inputs
            .iter()
            .map(|(name, _)| folder.path().join(name))
            .collect();
        let files: Vec<_> = paths
            .iter()
            .zip(inputs.iter().map(|(_, data)| data.clone()))
            .collect();
        let mut outputs = Outputs::new(context).in_hidden_folder();
        outputs.stage_all(&files)?;
        outputs.commit()?;

        let result = folder.path().join(output);
        let mut command = Command::new(&self.path);
        command
            .args(&self.flags)
            .args(&paths)
            .arg("-o")
            .arg(&result);
        command.env("TMPDIR", folder.path());
        let ended = process::run(context, &mut command)?;
        let messages = printable(&[ended.output, ended.messages].concat());
        if !ended.status.success() {
            return Err(self.failure(&format!("failed ({})", ended.status), &messages));
        }
        if !result.is_file() {
            return Err(self.failure("wrote no output", &messages));
        }

        // The folder is about to go.
        let made = input::open(context, &result)?;
        // A job may need more outputs than a process may keep open.
        let output = if made.len() < LARGEST_IN_MEMORY {
            made.to_vec()?.into()
        } else {
            Spool::new(context).keep(&made)?
        };
        Ok(Ran { output, messages })
    }

    fn failure(&self, what: &str, messages: &str) -> Error {
        let colon = if messages.is_empty() { "" } else { ":\n" };
        Error::refused(format!(
            "{} {what}{colon}{messages}",
            Name::of_path(&self.path)
        ))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Name::of_path(&self.path).fmt(f)?;
        self.flags
            .iter()
            .try_for_each(|flag| write!(f, " {}", Name::from(flag.as_str())))
    }
}

/// A compiler quotes names from its inputs, which must not steer the terminal.
fn printable(messages: &[u8]) -> String {
    let lines = messages
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_end)
        .filter(|line| !line.is_empty());
    Vec::from_iter(lines.map(|line| format!("    {}", Name::from(line)))).join("\n")
}
