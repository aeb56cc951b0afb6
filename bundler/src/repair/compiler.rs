//! Runs the user's compiler, the one process that fatbundle ever starts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::{input, output, system};
use fatbundle_unbundler::runtime::Runtime;
use fatbundle_unbundler::survey::Part;

pub(super) struct Compiler {
    program: PathBuf,
    flags: Vec<String>,
}

fn on_path(names: &[String]) -> Option<PathBuf> {
    let folders: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("PATH")?).filter(|folder| folder.is_absolute()).collect();
    let files = names.iter().map(|name| format!("{name}{}", std::env::consts::EXE_SUFFIX));
    files.flat_map(|file| folders.iter().map(move |folder| folder.join(&file))).find(|path| path.is_file())
}

fn words(command: &str) -> Result<Vec<String>> {
    let escaped = if system::WINDOWS { command.replace('\\', "\\\\") } else { command.into() };
    let words =
        if std::path::Path::new(command).is_file() { Some(vec![command.into()]) } else { shlex::split(&escaped) };
    words
        .filter(|words| !words.is_empty())
        .ok_or_else(|| Error::refused("the --compiler command is empty, or has an open quote"))
}

impl Compiler {
    /// The user's `command`, or else one from `PATH`, with the flags for the device link of `members`.
    pub fn choose(command: Option<&str>, runtime: &dyn Runtime, members: &[&Part]) -> Result<Self> {
        let mut flags = command.map(words).transpose()?.unwrap_or_default();
        let named = command.map(|_| PathBuf::from(flags.remove(0)));
        let recipe = runtime
            .recipe(members, &flags)
            .unwrap_or(Err(Error::unsupported("its device link cannot be done here")))?;
        let program = named.or_else(|| on_path(&recipe.compilers)).ok_or_else(|| {
            Error::refused("its device code needs a device link, and no compiler for that is on PATH")
                .hint("name one with --compiler, or take finished device code from a good binary with --from")
        })?;
        Ok(Self { program, flags: [flags, recipe.flags].concat() })
    }

    /// For messages.
    pub fn describe(&self) -> String {
        let words = self.flags.iter().map(|flag| Name::from(flag.as_str()));
        words.fold(Name::of_path(&self.program).to_string(), |line, word| format!("{line} {word}"))
    }

    /// Makes one object of `objects`. They get names of our own, as a member's name could pass for an option.
    pub fn link(&self, context: &Context, objects: &[&Part]) -> Result<Region> {
        let _guard = context.guard();
        let extension = if objects[0].node.object()?.is_some_and(|object| !object.is_elf()) { "obj" } else { "o" };
        let folder = tempfile::Builder::new()
            .prefix("fatbundle-")
            .tempdir()
            .map_err(|error| Error::io("create a temporary folder", &error))?;
        let result = folder.path().join(format!("linked.{extension}"));
        let mut arguments: Vec<OsString> = self.flags.iter().map(OsString::from).collect();
        for (number, object) in objects.iter().enumerate() {
            let path = folder.path().join(format!("member{number}.{extension}"));
            output::write(context, &path, object.node.data.clone())?;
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
        context.check()?;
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
        let object = input::open(context, &result)?;
        if object.len() < 4 << 20 {
            object.to_vec().map(Region::from)
        } else {
            input::saved(context, &self.program, object.reader())
        }
    }
}
