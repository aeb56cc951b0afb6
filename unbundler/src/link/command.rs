//! Reads a link command: who links, with which offload options, and which files.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use fatbundle_format::{Error, Name, Result};

use super::launchers;
use super::linker_options::{self, Words};
use super::search::{FILE_EXTENSIONS, Input, Search, extension};
use super::tool::{Driver, WINDOWS_STYLE, tool_name};
use crate::Context;
use crate::io::response::{self, Quoting};
use crate::io::system;

const SOURCE_EXTENSIONS: &str = "c cc cpp cxx c++ cu hip f f90 f95 for s";

/// Files with these extensions hold no code.
const PASSED_OVER_EXTENSIONS: [&str; 4] = ["def", "res", "exp", "map"];

/// The word behind one of these options is its value, and no input.
const TAKE_A_VALUE: &str = "-o -x -z -m -h -I -D -U -B -MF -MT -MQ -include -isystem -isysroot \
                            --sysroot -target -Xclang -Xs -mllvm -Xassembler -Xpreprocessor \
                            -Xcompiler -Xoffload-linker -ccbin -gencode -soname -rpath \
                            -rpath-link -dynamic-linker -plugin -Map --version-script -flavor \
                            --out-implib --dependency-file -R -y --exclude-libs --wrap --defsym \
                            --hash-style --param -iquote --soname --rpath --output";

/// With these options, an MPI wrapper is told which compiler to run.
const MPI_COMPILER_OPTIONS: [&str; 4] = ["-cc=", "-cxx=", "-fc=", "-f90="];

/// A command that links, as far as it matters for device code.
pub struct Link {
    /// The linking program, as the command names it.
    pub program: Name,
    /// The program's name without its folder, triple and version.
    pub tool: String,
    /// The family that the program belongs to.
    pub driver: Driver,
    /// The driver's own options, with one dash before each.
    options: Vec<String>,
    /// The objects, libraries and linker scripts that the command names.
    pub inputs: Vec<Input>,
    /// Whether the command also compiles source files.
    pub has_sources: bool,
    /// The symbols that the command itself asks for.
    pub roots: Vec<Name>,
}

impl Link {
    /// Reads `command`, with its response files and linker scripts, and finds its libraries.
    pub fn read(context: &Context, command: &[OsString]) -> Result<Self> {
        let words = launchers::strip(command);
        let Some((program, words)) = words.split_first() else {
            return Err(Error::refused("there is no link command").hint("give it behind `--`"));
        };
        let tool = tool_name(program);
        let is_windows_style = WINDOWS_STYLE.contains(&tool.as_str())
            || words
                .iter()
                .any(|word| word == "/link" || word == "--driver-mode=cl");
        let quoting = if is_windows_style {
            Quoting::Windows
        } else {
            Quoting::NATIVE
        };

        let given = response::expand(context, words.iter().cloned(), quoting)?;
        let unwrapped = response::expand(context, unwrap_linker_arguments(&given), quoting)?;
        let mut search = Search::default();
        search.for_linker = only_for_linker(&given, &unwrapped);
        search.has_windows_paths = is_windows_style || extension(program.as_ref()) == "exe";

        let mut link = Self {
            program: Name::of_path(program),
            driver: Driver::Unknown,
            tool,
            options: Vec::new(),
            inputs: Vec::new(),
            has_sources: false,
            roots: Vec::new(),
        };
        let mut rest = unwrapped.into_iter();
        while let Some(argument) = rest.next() {
            if is_option(&argument, is_windows_style) {
                link.read_option(&argument.to_string_lossy(), &mut rest, &mut search);
            } else {
                link.read_file(&argument, &mut search);
            }
        }

        if let Some(compiler) = link.compiler_behind_mpi() {
            link.tool = compiler;
        }
        link.driver = Driver::of_tool(&link.tool);
        link.roots = std::mem::take(&mut search.roots);
        link.inputs = search.resolve(context);
        Ok(link)
    }

    fn read_option(&mut self, option: &str, rest: &mut Words, search: &mut Search) {
        let name = &option[1..];
        if name.eq_ignore_ascii_case("link") {
            search.hidden = true;
        } else if takes_a_value(option) {
            rest.next();
        } else if !linker_options::apply(option, rest, search) && !search.hidden {
            self.options
                .push(format!("-{}", name.trim_start_matches('-')));
        }
    }

    fn read_file(&mut self, argument: &OsStr, search: &mut Search) {
        let extension = extension(argument.as_ref());
        if SOURCE_EXTENSIONS.split(' ').any(|known| known == extension) {
            self.has_sources = true;
        } else if !argument.is_empty() && !PASSED_OVER_EXTENSIONS.contains(&extension.as_str()) {
            search.add_file(argument);
        }
    }

    fn compiler_behind_mpi(&self) -> Option<String> {
        if !self.tool.starts_with("mpi") {
            return None;
        }
        for option in &self.options {
            for prefix in MPI_COMPILER_OPTIONS {
                if let Some(compiler) = option.strip_prefix(prefix) {
                    return Some(tool_name(compiler.as_ref()));
                }
            }
        }
        None
    }

    /// Returns whether the program is one of the drivers that come from LLVM.
    pub fn is_compiler(&self) -> bool {
        matches!(self.driver, Driver::Clang | Driver::OneApi)
    }

    /// Returns whether one of the options in `on` is given, and none of those in `off` behind it.
    /// A `*` at the end of an option stands for anything.
    pub fn has(&self, on: &[&str], off: &[&str]) -> bool {
        self.last_position(on) > self.last_position(off)
    }

    fn last_position(&self, patterns: &[&str]) -> Option<usize> {
        self.options
            .iter()
            .rposition(|option| patterns.iter().any(|pattern| matches(pattern, option)))
    }

    /// Returns whether the program is upstream's clang, which cannot link what DPC++ compiled.
    /// Distributions put the version into its name.
    pub fn is_upstream_clang(&self) -> bool {
        self.driver == Driver::Clang && self.program.last().is_some_and(u8::is_ascii_digit)
    }

    /// Returns what follows `prefix` in the last option that starts with it.
    pub fn value(&self, prefix: &str) -> Option<&str> {
        self.options
            .iter()
            .rev()
            .find_map(|option| option.strip_prefix(prefix))
    }
}

fn matches(pattern: &str, option: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => option.starts_with(prefix),
        None => option == pattern,
    }
}

/// Turns `-Wl,a,b` and `-Xlinker a` into the linker's own arguments.
fn unwrap_linker_arguments(arguments: &[OsString]) -> Vec<OsString> {
    let mut unwrapped = Vec::new();
    for argument in arguments {
        if let Some(list) = argument.as_encoded_bytes().strip_prefix(b"-Wl,") {
            for part in list.split(|&byte| byte == b',') {
                unwrapped.push(system::os_string(part.to_vec()));
            }
        } else if argument != "-Xlinker" {
            unwrapped.push(argument.clone());
        }
    }
    unwrapped
}

/// Returns those of the `unwrapped` arguments that the driver was not `given` for itself.
fn only_for_linker(given: &[OsString], unwrapped: &[OsString]) -> HashSet<OsString> {
    let mut arguments: HashSet<OsString> = unwrapped.iter().cloned().collect();
    let mut is_behind_xlinker = false;
    for argument in given {
        if !is_behind_xlinker {
            arguments.remove(argument);
        }
        is_behind_xlinker = argument == "-Xlinker";
    }
    arguments
}

/// On Windows an option may start with a slash, as an absolute path does elsewhere.
fn is_option(argument: &OsStr, is_windows_style: bool) -> bool {
    let text = argument.to_string_lossy();
    if !text.starts_with('/') {
        return text.starts_with('-');
    }

    let path = Path::new(argument);
    let extension = extension(path);
    if !is_windows_style && !extension.is_empty() {
        return false;
    }
    let is_deep_path =
        FILE_EXTENSIONS.contains(&extension.as_str()) && text.trim_start_matches('/').contains('/');
    text.contains(':') || !(is_deep_path || path.is_file())
}

fn takes_a_value(option: &str) -> bool {
    TAKE_A_VALUE.split(' ').any(|known| known == option)
        || (option.starts_with("-X") && option.contains("-target"))
}
