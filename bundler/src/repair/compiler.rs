//! Runs the user's compiler, the one process that fatbundle ever starts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::progress::{self, CleanupGuard};
use fatbundle_unbundler::{input, output, system};

pub(super) struct Compiler {
    program: PathBuf,
    flags: Vec<String>,
}

fn on_path<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Compiler> {
    let folders: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("PATH")?).filter(|folder| folder.is_absolute()).collect();
    let mut candidates = names.into_iter().flat_map(|name| {
        folders.iter().map(move |folder| folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX)))
    });
    candidates.find(|path| path.is_file()).map(|program| Compiler { program, flags: Vec::new() })
}

pub(super) fn find_sycl() -> Option<Compiler> {
    on_path(["icpx", "dpcpp", "icx"])
}

/// A newer or older clang may not read the bitcode, so the version that built the object comes first.
pub(super) fn find_clang(version: Option<&str>) -> Option<Compiler> {
    let versioned = version.map(|version| format!("clang-{version}"));
    on_path(versioned.as_deref().into_iter().chain(["clang", "amdclang", "icx"]))
}

impl Compiler {
    pub fn choose(command: Option<&str>, find: impl FnOnce() -> Option<Self>) -> Result<Self> {
        let Some(command) = command else {
            let missing = Error::refused("its device code needs a device link, and no compiler for that is on PATH");
            return find().ok_or(
                missing.hint("name one with --compiler, or take finished device code from a good binary with --from"),
            );
        };
        if std::path::Path::new(command).is_file() {
            return Ok(Self { program: command.into(), flags: Vec::new() });
        }
        let escaped = if system::WINDOWS { command.replace('\\', "\\\\") } else { command.into() };
        match shlex::split(&escaped).as_deref() {
            Some([program, flags @ ..]) => Ok(Self { program: program.into(), flags: flags.to_vec() }),
            _ => Err(Error::refused("the --compiler command is empty, or has an open quote")),
        }
    }

    pub fn has_flag(&self, prefix: &str) -> bool {
        self.flags.iter().any(|flag| flag.starts_with(prefix))
    }

    /// For messages.
    pub fn describe(&self, flags: &[String]) -> String {
        let words = self.flags.iter().chain(flags).map(|flag| Name::from(flag.as_str()));
        words.fold(Name::of_path(&self.program).to_string(), |line, word| format!("{line} {word}"))
    }

    /// Makes one object of `objects`. They get names of our own, as a member's name could pass for an option.
    pub fn link(&self, flags: &[String], objects: &[&Region], extension: &str) -> Result<Region> {
        let _guard = CleanupGuard::default();
        let folder = tempfile::Builder::new()
            .prefix("fatbundle-")
            .tempdir()
            .map_err(|error| Error::io("create a temporary folder", &error))?;
        let result = folder.path().join(format!("linked.{extension}"));
        let mut arguments: Vec<OsString> = self.flags.iter().chain(flags).map(OsString::from).collect();
        for (number, object) in objects.iter().enumerate() {
            let path = folder.path().join(format!("member{number}.{extension}"));
            output::write(&path, Region::clone(object))?;
            arguments.push(path.into());
        }
        let program = Name::of_path(&self.program);
        let status = Command::new(&self.program)
            .args(arguments)
            .arg("-o")
            .arg(&result)
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .status();
        progress::advance(0)?;
        let status = status
            .map_err(|error| Error::io(&format!("start {program}"), &error).hint("check the --compiler command"))?;
        if !status.success() || !result.is_file() {
            let cause = if status.success() {
                format!("{program} wrote no object")
            } else {
                format!("{program} failed ({status})")
            };
            return Err(
                Error::refused(cause).hint("its messages are above; give the flags that it needs in --compiler")
            );
        }
        // The folder is about to go, and a library may need more objects than a process may keep open.
        let object = input::open(&result)?;
        if object.len() < 4 << 20 {
            object.to_vec().map(Region::from)
        } else {
            input::saved(&self.program, object.reader())
        }
    }
}
