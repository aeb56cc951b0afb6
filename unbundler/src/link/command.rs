//! Reads a link command: who links, with which offload options, and which files.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use fatbundle_format::{Error, Name, Result};

use super::search::{FILE_EXTENSIONS, Input, Search, extension};
use super::tool::{Driver, WINDOWS_STYLE, driver, tool_name};
use crate::Context;
use crate::io::response::{self, Quoting};
use crate::io::system::os_string;

pub struct Link {
    pub program: Name,
    /// The program's name without its folder, triple and version.
    pub tool: String,
    pub driver: Driver,
    /// The driver's own options, with a dash before each.
    options: Vec<String>,
    pub inputs: Vec<Input>,
    pub has_sources: bool,
    /// The symbols that the command itself asks for.
    pub roots: Vec<Name>,
}

const LAUNCHERS: [&str; 6] = ["ccache", "sccache", "distcc", "env", "time", "wine"];
const SOURCE_EXTENSIONS: &str = "c cc cpp cxx c++ cu hip f f90 f95 for s";
const TAKE_A_VALUE: &str = "-o -x -z -m -h -I -D -U -B -MF -MT -MQ -include -isystem -isysroot --sysroot -target \
                            -Xclang -Xs -mllvm -Xassembler -Xpreprocessor -Xcompiler -Xoffload-linker -ccbin -gencode \
                            -soname -rpath -rpath-link -dynamic-linker -plugin -Map --version-script -flavor \
                            --out-implib --dependency-file -R -y --exclude-libs --wrap --defsym --hash-style --param \
                            -iquote --soname --rpath --output";
/// `-Wl,a,b` and `-Xlinker a` become the linker's own arguments.
fn unwrap_linker_arguments(arguments: Vec<OsString>) -> Vec<OsString> {
    let split = |argument: OsString| match argument.as_encoded_bytes().strip_prefix(b"-Wl,") {
        Some(list) => list
            .split(|&byte| byte == b',')
            .map(|part| os_string(part.to_vec()))
            .collect(),
        None => vec![argument],
    };
    arguments
        .into_iter()
        .filter(|argument| argument != "-Xlinker")
        .flat_map(split)
        .collect()
}

/// The command from the linking program on, without what only starts that.
fn without_launchers(command: &[OsString]) -> Vec<OsString> {
    let line = if let [line] = command {
        shlex::split(&line.to_string_lossy())
    } else {
        None
    };
    let words = line
        .filter(|words| words.len() > 1)
        .map(|words| words.into_iter().map(OsString::from).collect());
    let words: Vec<OsString> = words.unwrap_or(command.to_vec());
    // CMake starts Windows linkers through itself.
    let through_cmake = words
        .iter()
        .position(|word| word == "--")
        .filter(|_| tool_name(&words[0]) == "cmake");
    let is_launcher = |word: &OsString| {
        LAUNCHERS.contains(&tool_name(word).as_str())
            || (word.to_string_lossy().contains('=') && !Path::new(word).exists())
    };
    words
        .into_iter()
        .skip(through_cmake.map_or(0, |dashes| dashes + 1))
        .skip_while(is_launcher)
        .collect()
}

/// On Windows an option may start with a slash, as an absolute path does elsewhere.
fn is_option(text: &str, path: &Path, is_windows: bool) -> bool {
    let is_deep_path = FILE_EXTENSIONS.contains(&extension(path).as_str())
        && text.trim_start_matches('/').contains('/');
    let is_file = || !text.contains(':') && (path.is_file() || is_deep_path);
    text.starts_with('-')
        || (text.starts_with('/') && (is_windows || extension(path).is_empty()) && !is_file())
}

fn takes_a_value(option: &str) -> bool {
    TAKE_A_VALUE.split(' ').any(|known| known == option)
        || (option.starts_with("-X") && option.contains("-target"))
}

impl Link {
    pub fn read(context: &Context, command: &[OsString]) -> Result<Self> {
        let words = without_launchers(command);
        let missing = || Error::refused("there is no link command").hint("give it behind `--`");
        let (program, words) = words.split_first().ok_or_else(missing)?;
        let mut tool = tool_name(program);
        let is_windows = WINDOWS_STYLE.contains(&tool.as_str())
            || words
                .iter()
                .any(|word| word == "/link" || word == "--driver-mode=cl");
        let quoting = if is_windows {
            Quoting::Windows
        } else {
            Quoting::NATIVE
        };
        let arguments = response::expand(context, words.iter().cloned(), quoting)?;
        let is_direct = |at: &usize| *at == 0 || arguments[at - 1] != "-Xlinker";
        let direct: HashSet<&OsString> = (0..arguments.len())
            .filter(is_direct)
            .map(|at| &arguments[at])
            .collect();
        let unwrapped =
            response::expand(context, unwrap_linker_arguments(arguments.clone()), quoting)?;
        let (mut search, mut options, mut has_sources) = (Search::default(), Vec::new(), false);
        search.is_windows = is_windows || Path::new(program).extension() == Some("exe".as_ref());
        search.for_linker = unwrapped
            .iter()
            .filter(|argument| !direct.contains(argument))
            .cloned()
            .collect();

        let mut arguments = unwrapped.into_iter();
        while let Some(argument) = arguments.next() {
            let (text, path) = (argument.to_string_lossy(), Path::new(&argument));
            let mut next = || {
                arguments
                    .next()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into()
            };
            match (is_option(&text, path, is_windows), extension(path).as_str()) {
                (false, source) if SOURCE_EXTENSIONS.split(' ').any(|known| known == source) => {
                    has_sources = true
                }
                (false, "def" | "res" | "exp" | "map") => {}
                (false, _) if text.is_empty() => {}
                (false, _) => search.file(&argument),
                _ if text[1..].eq_ignore_ascii_case("link") => search.hidden = true,
                _ if takes_a_value(&text) => drop(next()),
                _ if search.linker_option(&text, &mut next) || search.hidden => {}
                _ => options.push(format!("-{}", text[1..].trim_start_matches('-'))),
            }
        }
        let wrapped = |option: &String| {
            ["-cc=", "-cxx=", "-fc=", "-f90="]
                .iter()
                .find_map(|key| Some(tool_name(option.strip_prefix(key)?.as_ref())))
        };
        tool = options
            .iter()
            .filter(|_| tool.starts_with("mpi"))
            .find_map(wrapped)
            .unwrap_or(tool);
        let (program, roots) = (Name::of_path(program), std::mem::take(&mut search.roots));
        Ok(Self {
            program,
            driver: driver(&tool),
            tool,
            options,
            inputs: search.resolve(context),
            has_sources,
            roots,
        })
    }

    /// Whether it is one of the drivers that come from LLVM.
    pub fn is_compiler(&self) -> bool {
        matches!(self.driver, Driver::Clang | Driver::OneApi)
    }

    /// Whether one of `on` is given, and none of `off` behind it. A `*` at the end stands for anything.
    pub fn has(&self, on: &[&str], off: &[&str]) -> bool {
        let last = |patterns: &[&str]| {
            self.options.iter().rposition(|option| {
                patterns.iter().any(|pattern| {
                    pattern
                        .strip_suffix('*')
                        .map_or(option == pattern, |prefix| option.starts_with(prefix))
                })
            })
        };
        last(on) > last(off)
    }

    /// Distributions put the version into the name of upstream's clang, which cannot link what DPC++ compiled.
    pub fn is_upstream_clang(&self) -> bool {
        self.driver == Driver::Clang && self.program.last().is_some_and(u8::is_ascii_digit)
    }

    /// What follows `prefix` in the last option that starts with it.
    pub fn value(&self, prefix: &str) -> Option<&str> {
        self.options
            .iter()
            .rev()
            .find_map(|option| option.strip_prefix(prefix))
    }
}
