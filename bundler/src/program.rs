//! Finds and runs a vendor's program, such as a compiler. No other code starts a process.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::output::Outputs;
use fatbundle_unbundler::io::{input, system};

/// The variables that name a toolkit, whose programs are in its `bin`.
const TOOLKITS: [&str; 5] = [
    "CUDA_PATH",
    "CUDA_HOME",
    "CUDAToolkit_ROOT",
    "HIP_PATH",
    "ROCM_PATH",
];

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

    /// Runs `PROGRAM FLAGS INPUTS -o OUTPUT`. The files get these names in a temporary folder, so the caller must
    /// choose them: a member's own name could pass for an option. Cancelling ends the program and its children.
    pub fn run(&self, context: &Context, inputs: &[(String, Region)], output: &str) -> Result<Ran> {
        let _guard = context.guard();
        let failed = |error| Error::io("create a temporary file", &error);
        let folder = tempfile::Builder::new()
            .prefix("fatbundle-")
            .tempdir()
            .map_err(failed)?;
        let (result, log) = (
            folder.path().join(output),
            folder.path().join("messages.txt"),
        );
        let mut arguments: Vec<OsString> = self.flags.iter().map(OsString::from).collect();
        let (paths, mut outputs) = (
            Vec::from_iter(inputs.iter().map(|(name, _)| folder.path().join(name))),
            Outputs::in_hidden_folder(context),
        );
        outputs.stage_all(&Vec::from_iter(
            paths
                .iter()
                .zip(inputs.iter().map(|(_, data)| data.clone())),
        ))?;
        outputs.commit()?;
        arguments.extend(paths.into_iter().map(OsString::from));
        let (name, said) = (
            Name::of_path(&self.path),
            File::create(&log).map_err(failed)?,
        );
        let mut command = Command::new(&self.path);
        command
            .args(arguments)
            .arg("-o")
            .arg(&result)
            .env("TMPDIR", folder.path());
        command
            .stdin(Stdio::null())
            .stdout(said.try_clone().map_err(failed)?)
            .stderr(said);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command
            .spawn()
            .map_err(|error| Error::io(&format!("start {name}"), &error))?;
        let status = wait(context, child)?;
        let messages = printable(&input::open(context, &log)?.head(64 << 10)?);
        if !status.success() || !result.is_file() {
            let what = if status.success() {
                "wrote no output".into()
            } else {
                format!("failed ({status})")
            };
            let colon = if messages.is_empty() { "" } else { ":\n" };
            return Err(Error::refused(format!("{name} {what}{colon}{messages}")));
        }
        // The folder is about to go, and a job may need more outputs than a process may keep open.
        let made = input::open(context, &result)?;
        let is_small = made.len() < 4 << 20;
        let output = if is_small {
            made.to_vec()?.into()
        } else {
            input::saved(context, &self.path, made.reader())?
        };
        Ok(Ran { output, messages })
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

fn wait(context: &Context, mut child: Child) -> Result<ExitStatus> {
    let mut pause = Duration::from_micros(200);
    loop {
        if let Err(cancelled) = context.check() {
            // Its temporary files are in our folder, so it has nothing to tidy.
            #[cfg(unix)]
            let _ = rustix::process::kill_process_group(
                rustix::process::Pid::from_child(&child),
                rustix::process::Signal::KILL,
            );
            let _ = (child.kill(), child.wait());
            return Err(cancelled);
        }
        match child
            .try_wait()
            .map_err(|error| Error::io("wait for the program", &error))?
        {
            Some(status) => return Ok(status),
            None => std::thread::sleep(pause),
        }
        pause = (pause + pause / 8).min(Duration::from_millis(20));
    }
}
