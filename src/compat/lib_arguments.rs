//! The syntax of `lib.exe`'s command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::Settings;
use fatbundle_format::archive::{Flavor, Machine};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::Quoting;
use fatbundle_unbundler::io::system;

use super::common::{default_settings, is_offload_option};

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

/// These change nothing in a library of objects.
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

#[derive(Default)]
pub(super) struct Request {
    pub settings: Settings,
    pub output: Option<PathBuf>,
    pub list: Option<PathBuf>,
    pub extract: Option<Name>,
    pub remove: Vec<Name>,
    pub machine: Option<Machine>,
    pub warnings: Vec<String>,
    pub warnings_are_errors: bool,
    /// Without inputs: whether an empty library is wanted, or whether it is fine to write none.
    pub writes_empty: bool,
    pub may_do_nothing: bool,
    pub inputs: Vec<PathBuf>,
}

impl Request {
    pub fn only_lists(&self) -> bool {
        self.list.is_some()
            && self.output.is_none()
            && self.remove.is_empty()
            && self.extract.is_none()
    }

    pub fn only_reads(&self) -> bool {
        self.extract.is_some() || self.only_lists()
    }
}

pub(super) fn parse(arguments: Vec<OsString>) -> Result<Request> {
    let settings = Settings {
        flavor: Some(Flavor::Coff),
        full_paths: true,
        ..default_settings()
    };
    let (mut request, mut folders) = (
        Request {
            settings,
            ..Request::default()
        },
        Vec::new(),
    );
    for argument in arguments {
        let bytes = argument.as_encoded_bytes();
        let (key, value) = bytes
            .iter()
            .position(|&byte| byte == b':')
            .map_or((bytes, &[][..]), |colon| {
                (&bytes[..colon], &bytes[colon + 1..])
            });
        let option = String::from_utf8_lossy(
            key.strip_prefix(b"/")
                .or(key.strip_prefix(b"-"))
                .unwrap_or_default(),
        )
        .to_lowercase();
        let path = || Quoting::Windows.path(&system::os_string(value.into()));
        match (option.as_str(), value.is_empty()) {
            _ if is_offload_option(&argument) => request.settings.offload = true,
            ("out", false) => request.output = Some(path()),
            ("list", is_bare) => request.list = Some(if is_bare { "-".into() } else { path() }),
            ("extract", false) => request.extract = Some(value.into()),
            ("remove", false) => request.remove.push(value.into()),
            ("libpath", false) => folders.push(path()),
            ("wx", _) => request.warnings_are_errors = !value.eq_ignore_ascii_case(b"no"),
            ("llvmlibthin", true) => {
                (request.settings.thin, request.settings.flavor) = (true, Some(Flavor::Gnu))
            }
            ("llvmlibempty", true) => request.writes_empty = true,
            ("llvmlibindex", _) => {
                request.settings.without_index = value.eq_ignore_ascii_case(b"no")
            }
            ("ignore", _) if value == b"emptyoutput" => request.may_do_nothing = true,
            ("machine", false) => {
                let unknown =
                    || Error::refused(format!("{} is no known machine", Name::from(value)));
                request.machine =
                    Some(Machine::named(&String::from_utf8_lossy(value)).ok_or_else(unknown)?);
            }
            ("def" | "defarm64native" | "export" | "name", _) => {
                return Err(
                    Error::unsupported("import libraries cannot be made from definitions")
                        .hint("use llvm-lib or lib.exe for that"),
                );
            }
            (option, _) if WITHOUT_EFFECT.contains(&option) => {}
            // On Unix, a file's path may start as an option does.
            (option, _)
                if option.is_empty()
                    || option.contains(['/', '.'])
                    || Path::new(&argument).exists() =>
            {
                request.inputs.push(Quoting::Windows.path(&argument))
            }
            ("out" | "extract" | "remove" | "libpath" | "machine", true) => {
                let cause = format!("{} lacks its value", Name::of_path(&argument));
                return Err(Error::refused(cause).hint("see `fatbundle lib --help`"));
            }
            _ => request.warnings.push(format!(
                "{} is no option, and is ignored",
                Name::of_path(&argument)
            )),
        }
    }
    if request.settings.without_index {
        request.settings.flavor = Some(Flavor::Gnu);
    }
    // Semicolons separate them on every system, and so does the system's own sign.
    let variable = std::env::var_os("LIB").unwrap_or_default();
    for part in variable
        .as_encoded_bytes()
        .split(|&byte| byte == b';')
        .map(system::path_from_bytes)
    {
        folders.extend(
            [part.clone()]
                .into_iter()
                .chain(std::env::split_paths(&part)),
        );
    }
    for input in request.inputs.iter_mut().filter(|input| !input.exists()) {
        *input = folders
            .iter()
            .map(|folder| folder.join(&input))
            .find(|path| path.is_file())
            .unwrap_or(input.clone());
    }
    Ok(request)
}
