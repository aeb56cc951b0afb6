//! The files that a linker's arguments name, and where it finds them.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatbundle_format::Name;

use super::script;
use crate::Context;
use crate::io::response::Quoting;

/// The extensions of objects and libraries.
pub(super) const FILE_EXTENSIONS: [&str; 6] = ["o", "obj", "a", "lib", "so", "lo"];

/// These variables list more folders in which libraries are looked for.
const FOLDER_VARIABLES: [&str; 2] = ["LIBRARY_PATH", "LIB"];

/// A file that a link command names.
pub struct Input {
    /// The path of the file, or else the name of a library that is in none of the folders given.
    pub path: Result<PathBuf, Name>,
    /// Whether all members of this archive are linked, needed or not.
    pub whole_archive: bool,
    /// Whether it stands behind `/link`, where the driver does not look.
    pub hidden: bool,
    /// Whether it is given through `-Wl,` or `-Xlinker`, where the driver looks only for archives.
    pub for_linker: bool,
    /// Whether it is given as `-lNAME`.
    pub by_name: bool,
    /// Whether the file is a linker script.
    pub is_script: bool,
    /// Whether a linker script names it.
    pub in_script: bool,
}

/// The switches that apply to all following inputs, and that `--push-state` saves.
#[derive(Clone, Copy, Default)]
pub(super) struct State {
    /// Whether all members of archives are linked.
    pub whole_archive: bool,
    /// Whether `-lNAME` finds no shared library.
    pub only_static: bool,
}

/// An input that has not been looked for yet.
struct Pending {
    input: Input,
    /// For a library that must be searched for, the file names that it may have.
    file_names: Vec<String>,
}

/// Collects the inputs of a link while its arguments are read.
#[derive(Default)]
pub(super) struct Search {
    /// The folders in which libraries are looked for.
    pub folders: Vec<PathBuf>,
    /// The switches that apply to the next input.
    pub state: State,
    /// The switches that `--push-state` saved.
    pub saved_states: Vec<State>,
    /// The libraries that `/WHOLEARCHIVE` names.
    pub whole_archives: Vec<String>,
    /// Whether the next input stands behind `/link`.
    pub hidden: bool,
    /// The arguments that the driver only hands on to the linker.
    pub for_linker: HashSet<OsString>,
    /// Whether a backslash separates folders.
    pub has_windows_paths: bool,
    /// The symbols that the arguments ask for.
    pub roots: Vec<Name>,
    in_script: bool,
    pending: Vec<Pending>,
}

impl Search {
    /// Adds the file that `argument` names.
    pub fn add_file(&mut self, argument: &OsStr) {
        let mut path = PathBuf::from(argument);
        if self.has_windows_paths {
            path = Quoting::Windows.path(argument);
        }
        if path.exists() {
            return self.add(Ok(path), Vec::new());
        }

        let extension = extension(&path);
        if extension == "lib" && path.parent() == Some(Path::new("")) {
            let file_name = path.to_string_lossy().into();
            self.add(Err(Name::of_path(&path)), vec![file_name]);
        } else if FILE_EXTENSIONS.contains(&extension.as_str()) {
            self.add(Ok(path), Vec::new());
        } else {
            // It is more likely the value of an option that is not known.
            self.add(Err(Name::of_path(&path)), Vec::new());
        }
    }

    /// Adds the library of the option `-lNAME`.
    pub fn add_library(&mut self, name: &str) {
        let mut file_names = Vec::new();
        if let Some(exact) = name.strip_prefix(':') {
            file_names.push(exact.into());
        } else {
            if !self.state.only_static {
                file_names.push(format!("lib{name}.so"));
            }
            file_names.push(format!("lib{name}.a"));
            file_names.push(format!("{name}.lib"));
        }
        self.add(Err(format!("-l{name}").into()), file_names);
    }

    fn add(&mut self, path: Result<PathBuf, Name>, file_names: Vec<String>) {
        let for_linker = path
            .as_ref()
            .is_ok_and(|path| self.for_linker.contains(path.as_os_str()));
        let by_name = path.as_ref().is_err_and(|name| name.starts_with(b"-l"));
        let input = Input {
            path,
            whole_archive: self.state.whole_archive,
            hidden: self.hidden,
            for_linker,
            by_name,
            is_script: false,
            in_script: self.in_script,
        };
        self.pending.push(Pending { input, file_names });
    }

    /// Looks for the libraries, follows the linker scripts, and returns all inputs.
    pub fn resolve(mut self, context: &Context) -> Vec<Input> {
        for variable in FOLDER_VARIABLES {
            if let Some(list) = std::env::var_os(variable) {
                self.folders.extend(std::env::split_paths(&list));
            }
        }

        // From here on, only scripts add inputs.
        self.in_script = true;
        let mut inputs = Vec::new();
        let mut followed = HashSet::new();
        while !self.pending.is_empty() {
            for pending in std::mem::take(&mut self.pending) {
                let mut input = self.locate(pending);
                if let Ok(path) = &input.path
                    && let Some(names) = script::inputs(context, path)
                {
                    input.is_script = true;
                    if !is_of_the_system(path) && followed.insert(path.clone()) {
                        self.state.whole_archive = input.whole_archive;
                        self.add_from_script(path, &names);
                    }
                }
                inputs.push(input);
            }
        }
        inputs
    }

    fn locate(&self, pending: Pending) -> Input {
        let mut input = pending.input;
        if let Some(found) = self.find_in_folders(&pending.file_names) {
            input.path = Ok(found);
        }
        if let Ok(path) = &input.path
            && self.whole_archives.iter().any(|name| path.ends_with(name))
        {
            input.whole_archive = true;
        }
        input
    }

    fn find_in_folders(&self, file_names: &[String]) -> Option<PathBuf> {
        for folder in &self.folders {
            for name in file_names {
                let path = folder.join(name);
                if path.is_file() {
                    return Some(path);
                }
            }
        }
        None
    }

    /// A file is looked for beside the script, then in the current folder, and then as a library.
    fn add_from_script(&mut self, script: &Path, names: &[String]) {
        for name in names {
            let beside = script.with_file_name("").join(name);
            if let Some(library) = name.strip_prefix("-l") {
                self.add_library(library);
            } else if beside.is_file() {
                self.add(Ok(beside), Vec::new());
            } else if Path::new(name).is_file() {
                self.add(Ok(name.into()), Vec::new());
            } else {
                self.add(Err(name.as_str().into()), vec![name.clone()]);
            }
        }
    }
}

/// The system's scripts name nothing with kernels.
fn is_of_the_system(script: &Path) -> bool {
    script.starts_with("/usr/lib") || script.starts_with("/lib")
}

/// Returns the extension of `path` in lower case, or an empty string.
pub(super) fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
