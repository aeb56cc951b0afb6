//! The syntax of `lib.exe`'s command line.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::Settings;
use fatbundle_format::archive::{Flavor, Machine};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::{self, Quoting};
use fatbundle_unbundler::io::system;

use crate::compat::common::{default_settings, is_offload_option, print_version, split_at_first};
use crate::console;
use crate::process::CONTEXT;

/// The text of `lib --help`.
pub const HELP: &str = "Create and change COFF libraries, as lib.exe and xilib do

Usage: fatbundle lib [-qoffload-build] [OPTIONS] [OBJECT | LIBRARY | @FILE]...

Options, with / or -, in any letter case:
  /OUT:NAME.lib     the library to write [default: named after the first input]
  /LIST[:FILE]      list the members
  /EXTRACT:MEMBER   write one member to a file, which /OUT may name
  /REMOVE:MEMBER    leave a member out
  /MACHINE:NAME     X64, X86, ARM64, ARM64EC, ARM64X or ARM: refuse objects for another
  /LIBPATH:DIR      look for inputs there too, and then in the folders of the variable LIB
  /WX               treat warnings as errors
  /LLVMLIBTHIN, /LLVMLIBEMPTY, /LLVMLIBINDEX:NO   a thin library, one with no input, one with no index
  /NOLOGO
  -qoffload-build   keep NAMEMIC.a, with the members' MIC device halves, in step

Example:
  fatbundle lib /NOLOGO /OUT:fill.lib fill.obj
";

const HELP_OPTIONS: [&str; 6] = ["/?", "-?", "/help", "-help", "--help", "-h"];

/// These options change nothing in a library of objects.
const WITHOUT_EFFECT: [&str; 10] = [
    "nologo",
    "ltcg",
    "ignore",
    "verbose",
    "errorreport",
    "subsystem",
    "nodefaultlib",
    "brepro",
    "qnoipo",
    "ignoreempty",
];

/// The command line of `lib`.
#[derive(Default)]
pub struct Request {
    /// How the library is written.
    pub settings: Settings,
    /// The file that `/OUT` names.
    pub output: Option<PathBuf>,
    /// The file that `/LIST` writes to, which may be `-`.
    pub list: Option<PathBuf>,
    /// The member that `/EXTRACT` names.
    pub extract: Option<Name>,
    /// The members that `/REMOVE` names.
    pub remove: Vec<Name>,
    /// The machine that `/MACHINE` names.
    pub machine: Option<Machine>,
    /// A sentence for each option that is not known.
    pub warnings: Vec<String>,
    /// Whether `/WX` is given.
    pub warnings_are_errors: bool,
    /// Whether an empty library is wanted if there is no input.
    pub writes_empty: bool,
    /// Whether it is fine to write nothing if there is no input.
    pub may_do_nothing: bool,
    /// The objects and libraries to read.
    pub inputs: Vec<PathBuf>,
    /// The folders in which inputs are looked for.
    folders: Vec<PathBuf>,
}

impl Request {
    /// Reads the `arguments`. Returns `None` if they ask for help or the version, which is then
    /// printed.
    pub fn parse(arguments: &[OsString]) -> Result<Option<Self>> {
        if is_given(arguments, "--version") {
            print_version("lib.exe")?;
            return Ok(None);
        }
        if HELP_OPTIONS.iter().any(|help| is_given(arguments, help)) {
            console::print(HELP)?;
            return Ok(None);
        }

        let mut request = Self {
            settings: Settings {
                full_paths: true,
                ..default_settings()
            },
            ..Self::default()
        };
        for argument in response::expand(&CONTEXT, arguments.iter().cloned(), Quoting::Windows)? {
            request.read_argument(&argument)?;
        }

        // The COFF format has neither a thin form nor one without an index.
        if request.settings.thin || request.settings.without_index {
            request.settings.flavor = Some(Flavor::Gnu);
        } else {
            request.settings.flavor = Some(Flavor::Coff);
        }
        request.find_inputs();
        Ok(Some(request))
    }

    fn read_argument(&mut self, argument: &OsStr) -> Result<()> {
        if is_offload_option(argument) {
            self.settings.offload = true;
            return Ok(());
        }

        let (key, value) = split_at_first(argument.as_encoded_bytes(), b':');
        let option = match key {
            [b'/' | b'-', name @ ..] => String::from_utf8_lossy(name).to_lowercase(),
            _ => String::new(),
        };
        let value = value.unwrap_or_default();
        match option.as_str() {
            "out" | "extract" | "remove" | "libpath" | "machine" if value.is_empty() => {
                let cause = format!("{} lacks its value", Name::of_path(argument));
                return Err(Error::refused(cause).hint("see `fatbundle lib --help`"));
            }
            "def" | "defarm64native" | "export" | "name" => {
                return Err(
                    Error::unsupported("import libraries cannot be made from definitions")
                        .hint("use llvm-lib or lib.exe for that"),
                );
            }
            "out" => self.output = Some(path_of(value)),
            "list" if value.is_empty() => self.list = Some("-".into()),
            "list" => self.list = Some(path_of(value)),
            "extract" => self.extract = Some(value.into()),
            "remove" => self.remove.push(value.into()),
            "libpath" => self.folders.push(path_of(value)),
            "machine" => self.machine = Some(machine_named(value)?),
            "wx" => self.warnings_are_errors = !value.eq_ignore_ascii_case(b"no"),
            "llvmlibthin" if value.is_empty() => self.settings.thin = true,
            "llvmlibempty" if value.is_empty() => self.writes_empty = true,
            "llvmlibindex" => self.settings.without_index = value.eq_ignore_ascii_case(b"no"),
            "ignore" if value == b"emptyoutput" => self.may_do_nothing = true,
            option if WITHOUT_EFFECT.contains(&option) => {}
            option if is_input(argument, option) => {
                self.inputs.push(Quoting::Windows.path(argument));
            }
            _ => {
                let name = Name::of_path(argument);
                self.warnings
                    .push(format!("{name} is no option, and is ignored"));
            }
        }
        Ok(())
    }

    /// Looks for each missing input in the folders of `/LIBPATH`, and then in those of `LIB`.
    fn find_inputs(&mut self) {
        // Semicolons separate the folders on every system, and so does the system's own sign.
        let variable = std::env::var_os("LIB").unwrap_or_default();
        for part in variable.as_encoded_bytes().split(|&byte| byte == b';') {
            let part = path_of(part);
            self.folders.push(part.clone());
            self.folders.extend(std::env::split_paths(&part));
        }

        for input in &mut self.inputs {
            if input.exists() {
                continue;
            }
            let mut candidates = self.folders.iter().map(|folder| folder.join(&input));
            if let Some(found) = candidates.find(|path| path.is_file()) {
                *input = found;
            }
        }
    }

    /// Returns whether a listing is all that is asked for.
    pub fn only_lists(&self) -> bool {
        self.list.is_some()
            && self.output.is_none()
            && self.remove.is_empty()
            && self.extract.is_none()
    }

    /// Returns whether no library is to be written.
    pub fn only_reads(&self) -> bool {
        self.extract.is_some() || self.only_lists()
    }

    /// Returns the path of the library, which by default is named after the first input. Returns
    /// `None` if there is nothing to work on.
    pub fn library_path(&self) -> Option<PathBuf> {
        let has_work = self.writes_empty || !self.inputs.is_empty();
        if self.output.is_some() && has_work && !self.only_reads() {
            return self.output.clone();
        }
        Some(self.inputs.first()?.with_extension("lib"))
    }
}

fn is_given(arguments: &[OsString], option: &str) -> bool {
    arguments
        .iter()
        .any(|argument| argument.eq_ignore_ascii_case(option))
}

/// On Unix, a file's path may start as an option does.
fn is_input(argument: &OsStr, option: &str) -> bool {
    option.is_empty() || option.contains(['/', '.']) || Path::new(argument).exists()
}

fn path_of(value: &[u8]) -> PathBuf {
    Quoting::Windows.path(&system::os_string(value.into()))
}

fn machine_named(value: &[u8]) -> Result<Machine> {
    Machine::named(&String::from_utf8_lossy(value))
        .ok_or_else(|| Error::refused(format!("{} is no known machine", Name::from(value))))
}
