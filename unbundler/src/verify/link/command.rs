//! Reads a link command: who links, with which offload options, and which files.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result};

use crate::response::{self, Quoting, existing_path};
use crate::system::os_string;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// `gcc`, `cl` and the linkers themselves.
    Plain,
    Clang,
    /// `icpx` and its relatives.
    OneApi,
    /// `icc`, `icl` and `ifort`.
    Classic,
    /// `xilink` and `xild`, which finish GFX and MIC code but add no runtime.
    IntelLinker,
    Nvcc,
    Unknown,
}

pub struct Input {
    /// `Err` is a library that is in none of the folders given.
    pub path: Result<PathBuf, Name>,
    pub whole_archive: bool,
    /// Behind `/link`, where the driver does not look.
    pub hidden: bool,
    /// Given through `-Wl,` or `-Xlinker`, where the driver looks only for archives.
    pub for_linker: bool,
}

pub struct Link {
    pub program: Name,
    pub driver: Driver,
    /// The driver's own options, with a dash before each.
    options: Vec<String>,
    pub inputs: Vec<Input>,
    /// Every library's name, found or not.
    pub library_names: Vec<String>,
    pub has_sources: bool,
    /// The symbols that the command itself asks for.
    pub roots: Vec<Name>,
}

const LAUNCHERS: [&str; 6] = ["ccache", "sccache", "distcc", "env", "time", "wine"];
const SOURCE_EXTENSIONS: [&str; 12] = ["c", "cc", "cpp", "cxx", "c++", "cu", "hip", "f", "f90", "f95", "for", "s"];
const FILE_EXTENSIONS: [&str; 6] = ["o", "obj", "a", "lib", "so", "lo"];
const TAKE_A_VALUE: &str = "-o -x -T -z -m -h -I -D -U -B -MF -MT -MQ -include -isystem -isysroot --sysroot -target \
                            -Xclang -Xs -mllvm -Xassembler -Xpreprocessor -Xcompiler -Xoffload-linker -ccbin -gencode \
                            -soname -rpath -rpath-link -dynamic-linker -plugin -Map --version-script --script -flavor \
                            --out-implib --dependency-file -R -y --exclude-libs --wrap --defsym --hash-style --param \
                            -iquote --soname --rpath --output";
const WINDOWS_STYLE: [&str; 11] =
    ["cl", "clang-cl", "icx-cl", "icpx-cl", "dpcpp-cl", "icl", "link", "lld-link", "xilink", "mpiicl", "ifx-cl"];

/// `/opt/bin/x86_64-linux-gnu-g++-12.exe` is `g++`.
fn tool_name(program: &OsStr) -> String {
    let name = program.to_string_lossy().to_lowercase();
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe").trim_end_matches(".bat");
    let name = name.trim_end_matches("-posix").trim_end_matches("-win32");
    let name = name
        .rsplit_once('-')
        .filter(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(name, |(name, _)| name);
    if WINDOWS_STYLE.contains(&name) { name } else { name.rsplit('-').next().unwrap_or_default() }.into()
}

fn driver(tool: &str) -> Driver {
    match tool {
        "gcc" | "g++" | "cc" | "c++" | "gfortran" | "cl" | "link" | "lld-link" | "lld" | "mold" | "wild" => {
            Driver::Plain
        }
        "mpicc" | "mpicxx" | "mpic++" | "mpigcc" | "mpigxx" | "mpif90" | "mpifort" | "mpif77" => Driver::Plain,
        _ if tool == "ld" || tool.starts_with("ld.") => Driver::Plain,
        "clang" | "clang++" | "clang-cl" | "flang" | "amdclang" | "amdclang++" | "hipcc" => Driver::Clang,
        "icx" | "icpx" | "ifx" | "icx-cl" | "icpx-cl" | "ifx-cl" | "dpcpp" | "dpcpp-cl" | "mpiicx" | "mpiicpx"
        | "mpiifx" => Driver::OneApi,
        "icc" | "icpc" | "icl" | "ifort" | "mpiicc" | "mpiicpc" | "mpiifort" | "mpiicl" => Driver::Classic,
        "xilink" | "xild" => Driver::IntelLinker,
        "nvcc" => Driver::Nvcc,
        _ => Driver::Unknown,
    }
}

#[derive(Default)]
struct Reader {
    folders: Vec<PathBuf>,
    /// An input, and for a library that must be searched for, the file names that it may have.
    inputs: Vec<(Input, Vec<String>)>,
    whole_archives: Vec<String>,
    whole_archive: bool,
    only_static: bool,
    saved_states: Vec<(bool, bool)>,
    hidden: bool,
    for_linker: HashSet<OsString>,
    roots: Vec<Name>,
}

impl Reader {
    fn add(&mut self, path: Result<PathBuf, Name>, candidates: Vec<String>) {
        let for_linker = path.as_ref().is_ok_and(|path| self.for_linker.contains(path.as_os_str()));
        self.inputs
            .push((Input { path, whole_archive: self.whole_archive, hidden: self.hidden, for_linker }, candidates));
    }

    fn library(&mut self, name: &str) {
        let shared = (!self.only_static).then(|| format!("lib{name}.so"));
        let candidates = name.strip_prefix(':').map_or_else(
            || shared.into_iter().chain([format!("lib{name}.a"), format!("{name}.lib")]).collect(),
            |file| vec![file.into()],
        );
        self.add(Err(format!("-l{name}").into()), candidates);
    }

    fn file(&mut self, argument: &OsStr) {
        let path = existing_path(argument);
        let is_searched = !path.exists() && extension(&path) == "lib" && path.parent() == Some(Path::new(""));
        if is_searched {
            self.add(Err(Name::of_path(&path)), vec![path.to_string_lossy().into()])
        } else if !path.exists() && !FILE_EXTENSIONS.contains(&extension(&path).as_str()) {
            // It is more likely the value of an option that is not known.
            self.add(Err(Name::of_path(&path)), Vec::new())
        } else {
            self.add(Ok(path), Vec::new())
        }
    }

    /// An option that both drivers and linkers take. Says whether it was one.
    fn linker_option(&mut self, option: &str, next: &mut dyn FnMut() -> String) -> bool {
        let mut value = |prefixes: &[&str]| {
            prefixes
                .iter()
                .find_map(|prefix| option.strip_prefix(prefix))
                .map(|rest| if rest.is_empty() { next() } else { rest.into() })
        };
        let (key, windows_value) = option[1..]
            .split_once(':')
            .map_or((option[1..].to_lowercase(), None), |(key, value)| (key.to_lowercase(), Some(value)));
        match (key.trim_start_matches('-'), windows_value) {
            ("whole-archive", _) => self.whole_archive = true,
            ("no-whole-archive", _) => self.whole_archive = false,
            ("push-state", _) => self.saved_states.push((self.whole_archive, self.only_static)),
            ("pop-state", _) => (self.whole_archive, self.only_static) = self.saved_states.pop().unwrap_or_default(),
            ("include" | "export" | "entry", Some(symbol)) => {
                self.roots.extend(symbol.split([',', '=']).take(2).map(Name::from))
            }
            (key, None)
                if ["u", "e", "undefined", "require-defined", "entry"]
                    .contains(&key.split('=').next().unwrap_or(key))
                    && !option.starts_with("-E") =>
            {
                let symbol = option.split_once('=').map(|(_, symbol)| symbol.into()).or_else(|| value(&[option]));
                self.roots.extend(symbol.map(Name::from));
            }
            ("bstatic" | "static", _) => self.only_static = true,
            ("bdynamic", _) => self.only_static = false,
            ("libpath", Some(folder)) => self.folders.push(existing_path(folder.as_ref())),
            ("defaultlib", Some(name)) => self.file(Path::new(name).with_extension("lib").as_os_str()),
            ("wholearchive", name) => {
                self.whole_archives.push(name.unwrap_or_default().into());
                name.into_iter().for_each(|name| self.file(name.as_ref()));
            }
            ("ltcg" | "largeaddressaware" | "lib" | "ld" | "ldd" | "lineinfo", _) => {}
            _ => match value(&["-L", "--library-path="]) {
                Some(folder) => self.folders.push(folder.into()),
                None => return value(&["-l", "--library="]).map(|name| self.library(&name)).is_some(),
            },
        }
        true
    }

    fn resolve(mut self) -> Vec<Input> {
        let from_environment = ["LIBRARY_PATH", "LIB"].into_iter().filter_map(std::env::var_os);
        self.folders.extend(from_environment.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>()));
        let resolve = |(mut input, candidates): (Input, Vec<String>)| {
            let found = self
                .folders
                .iter()
                .flat_map(|folder| candidates.iter().map(|name| folder.join(name)))
                .find(|path| path.is_file());
            input.path = found.ok_or(()).or(input.path);
            input.whole_archive |=
                self.whole_archives.iter().any(|name| input.path.as_ref().is_ok_and(|path| path.ends_with(name)));
            input
        };
        self.inputs.into_iter().map(resolve).collect()
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// `-Wl,a,b` and `-Xlinker a` become the linker's own arguments.
fn unwrap_linker_arguments(arguments: Vec<OsString>) -> Vec<OsString> {
    let split = |argument: OsString| match argument.as_encoded_bytes().strip_prefix(b"-Wl,") {
        Some(list) => list.split(|&byte| byte == b',').map(|part| os_string(part.to_vec())).collect(),
        None => vec![argument],
    };
    arguments.into_iter().filter(|argument| argument != "-Xlinker").flat_map(split).collect()
}

impl Link {
    pub fn read(command: &[OsString]) -> Result<Self> {
        if let [line] = command
            && let Some(words) = shlex::split(&line.to_string_lossy()).filter(|words| words.len() > 1)
        {
            return Self::read(&words.into_iter().map(OsString::from).collect::<Vec<_>>());
        }
        // CMake starts Windows linkers through itself.
        let through_cmake = command.iter().position(|word| word == "--").filter(|_| tool_name(&command[0]) == "cmake");
        let is_launcher = |word: &&OsString| {
            LAUNCHERS.contains(&tool_name(word).as_str())
                || (word.to_string_lossy().contains('=') && !Path::new(word).exists())
        };
        let mut words = command[through_cmake.map_or(0, |dashes| dashes + 1)..].iter().skip_while(is_launcher);
        let program =
            words.next().ok_or_else(|| Error::refused("there is no link command").hint("give it behind `--`"))?;
        let mut tool = tool_name(program);
        let is_windows = WINDOWS_STYLE.contains(&tool.as_str())
            || command.iter().any(|word| word == "/link" || word == "--driver-mode=cl");
        let quoting = if is_windows { Quoting::Windows } else { Quoting::NATIVE };
        let arguments = response::expand(words.cloned(), quoting)?;
        let (mut reader, mut options, mut has_sources) = (Reader::default(), Vec::new(), false);
        let is_direct = |at: &usize| *at == 0 || arguments[at - 1] != "-Xlinker";
        let direct: HashSet<&OsString> = (0..arguments.len()).filter(is_direct).map(|at| &arguments[at]).collect();
        let unwrapped = response::expand(unwrap_linker_arguments(arguments.clone()), quoting)?;
        reader.for_linker = unwrapped.iter().filter(|argument| !direct.contains(argument)).cloned().collect();
        let mut arguments = unwrapped.into_iter();
        while let Some(argument) = arguments.next() {
            let (text, path) = (argument.to_string_lossy(), Path::new(&argument));
            let looks_like_file = !text.contains(':')
                && (path.is_file()
                    || (FILE_EXTENSIONS.contains(&extension(path).as_str())
                        && text.trim_start_matches('/').contains('/')));
            let is_option = text.starts_with('-')
                || (text.starts_with('/') && (is_windows || extension(path).is_empty()) && !looks_like_file);
            if !is_option {
                match SOURCE_EXTENSIONS.contains(&extension(path).as_str()) {
                    true => has_sources = true,
                    false if text.is_empty() || ["def", "res", "exp", "map"].contains(&extension(path).as_str()) => {}
                    false => reader.file(&argument),
                }
            } else if text[1..].eq_ignore_ascii_case("link") {
                reader.hidden = true;
            } else if TAKE_A_VALUE.split(' ').any(|option| option == text)
                || text.starts_with("-Xsycl-target")
                || text.starts_with("-Xopenmp-target")
            {
                arguments.next();
            } else if !reader
                .linker_option(&text, &mut || arguments.next().unwrap_or_default().to_string_lossy().into())
                && !reader.hidden
            {
                let chosen = ["-cc=", "-cxx=", "-fc=", "-f90="].iter().find_map(|option| text.strip_prefix(option));
                tool = chosen.filter(|_| tool.starts_with("mpi")).map_or(tool, |compiler| tool_name(compiler.as_ref()));
                options.push(format!("-{}", text[1..].trim_start_matches('-')));
            }
        }
        let implied =
            [("dpcpp", "-fsycl"), ("hipcc", "-hip-link")].into_iter().filter(|(name, _)| tool.starts_with(name));
        options.splice(0..0, implied.map(|(_, option)| option.into()));
        let (roots, inputs) = (std::mem::take(&mut reader.roots), reader.resolve());
        let name = |input: &Input| {
            input.path.as_ref().map_or_else(
                |name| name.to_string(),
                |path| path.file_name().unwrap_or_default().to_string_lossy().into(),
            )
        };
        Ok(Self {
            program: Name::of_path(program),
            driver: driver(&tool),
            options,
            library_names: inputs.iter().map(name).collect(),
            inputs,
            has_sources,
            roots,
        })
    }

    /// Whether one of `on` is given, and none of `off` behind it. A `*` at the end stands for anything.
    pub fn has(&self, on: &[&str], off: &[&str]) -> bool {
        let last = |patterns: &[&str]| {
            self.options.iter().rposition(|option| {
                patterns.iter().any(|pattern| {
                    pattern.strip_suffix('*').map_or(option == pattern, |prefix| option.starts_with(prefix))
                })
            })
        };
        last(on) > last(off)
    }

    /// Distributions put the version into the name of upstream's clang, which cannot link what DPC++ compiled.
    pub fn is_upstream_clang(&self) -> bool {
        self.driver == Driver::Clang && self.program.last().is_some_and(u8::is_ascii_digit)
    }

    /// The targets of `-fsycl-targets`, where it is given.
    pub fn sycl_targets(&self) -> Option<Vec<&str>> {
        self.options
            .iter()
            .rev()
            .find_map(|option| option.strip_prefix("-fsycl-targets="))
            .map(|list| list.split(',').collect())
    }
}
