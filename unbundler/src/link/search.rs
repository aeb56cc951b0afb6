//! The files that a linker's arguments name, and where it finds them.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatbundle_format::Name;

use super::script;
use crate::Context;
use crate::io::response::Quoting;

pub(super) const FILE_EXTENSIONS: [&str; 6] = ["o", "obj", "a", "lib", "so", "lo"];

pub struct Input {
    /// `Err` is a library that is in none of the folders given.
    pub path: Result<PathBuf, Name>,
    pub whole_archive: bool,
    /// Behind `/link`, where the driver does not look.
    pub hidden: bool,
    /// Given through `-Wl,` or `-Xlinker`, where the driver looks only for archives.
    pub for_linker: bool,
    /// Given as `-lNAME`.
    pub by_name: bool,
    pub is_script: bool,
    pub in_script: bool,
}

#[derive(Default)]
pub(super) struct Search {
    folders: Vec<PathBuf>,
    /// An input, and for a library that must be searched for, the file names that it may have.
    inputs: Vec<(Input, Vec<String>)>,
    whole_archives: Vec<String>,
    whole_archive: bool,
    only_static: bool,
    in_script: bool,
    saved_states: Vec<(bool, bool)>,
    pub is_windows: bool,
    pub hidden: bool,
    pub for_linker: HashSet<OsString>,
    pub roots: Vec<Name>,
}

impl Search {
    fn add(&mut self, path: Result<PathBuf, Name>, candidates: Vec<String>) {
        let for_linker = path
            .as_ref()
            .is_ok_and(|path| self.for_linker.contains(path.as_os_str()));
        let by_name = path.as_ref().is_err_and(|name| name.starts_with(b"-l"));
        let Self {
            whole_archive,
            hidden,
            in_script,
            ..
        } = *self;
        let input = Input {
            path,
            whole_archive,
            hidden,
            for_linker,
            by_name,
            is_script: false,
            in_script,
        };
        self.inputs.push((input, candidates));
    }

    fn library(&mut self, name: &str) {
        let shared = (!self.only_static).then(|| format!("lib{name}.so"));
        let candidates = name.strip_prefix(':').map_or_else(
            || {
                shared
                    .into_iter()
                    .chain([format!("lib{name}.a"), format!("{name}.lib")])
                    .collect()
            },
            |file| vec![file.into()],
        );
        self.add(Err(format!("-l{name}").into()), candidates);
    }

    fn path(&self, argument: &OsStr) -> PathBuf {
        if self.is_windows {
            return Quoting::Windows.path(argument);
        }
        argument.into()
    }

    pub fn file(&mut self, argument: &OsStr) {
        let path = self.path(argument);
        let is_searched =
            !path.exists() && extension(&path) == "lib" && path.parent() == Some(Path::new(""));
        if is_searched {
            self.add(
                Err(Name::of_path(&path)),
                vec![path.to_string_lossy().into()],
            )
        } else if !path.exists() && !FILE_EXTENSIONS.contains(&extension(&path).as_str()) {
            // It is more likely the value of an option that is not known.
            self.add(Err(Name::of_path(&path)), Vec::new())
        } else {
            self.add(Ok(path), Vec::new())
        }
    }

    /// An option that both drivers and linkers take. Says whether it was one.
    pub fn linker_option(&mut self, option: &str, next: &mut dyn FnMut() -> String) -> bool {
        let (key, windows_value) = option[1..]
            .split_once(':')
            .map_or((&option[1..], None), |(key, value)| (key, Some(value)));
        let mut or_next = |value: &str| {
            if value.is_empty() {
                next()
            } else {
                value.into()
            }
        };
        let (word, value) = option
            .trim_start_matches('-')
            .split_once('=')
            .unwrap_or((option.trim_start_matches('-'), ""));
        match (key.to_lowercase().trim_start_matches('-'), windows_value) {
            _ if ["u", "e", "undefined", "require-defined", "entry"].contains(&word) => {
                self.roots.push(or_next(value).into())
            }
            ("whole-archive", _) => self.whole_archive = true,
            ("no-whole-archive", _) => self.whole_archive = false,
            ("push-state", _) => self
                .saved_states
                .push((self.whole_archive, self.only_static)),
            ("pop-state", _) => {
                (self.whole_archive, self.only_static) = self.saved_states.pop().unwrap_or_default()
            }
            ("include" | "export" | "entry", Some(symbol)) => self
                .roots
                .extend(symbol.split([',', '=']).take(2).map(Name::from)),
            ("bstatic" | "static", _) => self.only_static = true,
            ("bdynamic", _) => self.only_static = false,
            ("libpath", Some(folder)) => self.folders.push(Quoting::Windows.path(folder.as_ref())),
            ("defaultlib", Some(name)) => {
                self.file(Path::new(name).with_extension("lib").as_os_str())
            }
            ("wholearchive", name) => {
                self.whole_archives.push(name.unwrap_or_default().into());
                name.into_iter().for_each(|name| self.file(name.as_ref()));
            }
            ("ltcg" | "largeaddressaware" | "lib" | "ld" | "ldd" | "lineinfo", _) => {}
            _ if word == "script" => self.file(or_next(value).as_ref()),
            _ if option == "-T" => self.file(next().as_ref()),
            _ if word == "library-path" => self.folders.push(or_next(value).into()),
            _ if word == "library" => self.library(&or_next(value)),
            _ if option.starts_with("-L") => self.folders.push(or_next(&option[2..]).into()),
            _ if option.starts_with("-l") => self.library(&or_next(&option[2..])),
            _ => return false,
        }
        true
    }

    pub fn resolve(mut self, context: &Context) -> Vec<Input> {
        let from_environment = ["LIBRARY_PATH", "LIB"]
            .into_iter()
            .filter_map(std::env::var_os);
        self.folders.extend(
            from_environment.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>()),
        );
        let (mut resolved, mut scripts) = (Vec::new(), HashSet::new());
        while !self.inputs.is_empty() {
            for mut input in self.resolve_pending() {
                let Ok(path) = input.path.clone() else {
                    resolved.push(input);
                    continue;
                };
                let named = script::inputs(context, &path);
                input.is_script = named.is_some();
                // Those of the system name nothing with kernels.
                let is_own = !path.starts_with("/usr/lib") && !path.starts_with("/lib");
                (self.in_script, self.whole_archive) = (true, input.whole_archive);
                for name in named
                    .filter(|_| is_own && scripts.insert(path.clone()))
                    .unwrap_or_default()
                {
                    self.named_by_script(&path, &name);
                }
                resolved.push(input);
            }
        }
        resolved
    }

    fn named_by_script(&mut self, script: &Path, name: &str) {
        let places = [script.with_file_name("").join(name), name.into()];
        match (
            name.strip_prefix("-l"),
            places.into_iter().find(|path| path.is_file()),
        ) {
            (Some(library), _) => self.library(library),
            (None, Some(path)) => self.add(Ok(path), Vec::new()),
            (None, None) => self.add(Err(name.into()), vec![name.into()]),
        }
    }

    fn resolve_pending(&mut self) -> Vec<Input> {
        let pending = std::mem::take(&mut self.inputs);
        let resolve = |(mut input, candidates): (Input, Vec<String>)| {
            let found = self
                .folders
                .iter()
                .flat_map(|folder| candidates.iter().map(|name| folder.join(name)))
                .find(|path| path.is_file());
            input.path = found.ok_or(()).or(input.path);
            input.whole_archive |= self
                .whole_archives
                .iter()
                .any(|name| input.path.as_ref().is_ok_and(|path| path.ends_with(name)));
            input
        };
        pending.into_iter().map(resolve).collect()
    }
}

pub(super) fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
