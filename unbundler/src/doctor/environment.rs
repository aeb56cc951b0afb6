//! Finds the folders of the active Python or conda environment, without running any of it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Result};

/// A virtual environment has this file at its top.
const VENV_MARK: &str = "pyvenv.cfg";

/// A conda environment has this folder at its top.
const CONDA_MARK: &str = "conda-meta";

/// conda's base environment has the other environments, and its downloads, in these folders.
const NOT_INSTALLED: [&str; 2] = ["envs", "pkgs"];

/// The names of the interpreter, in the order in which they are looked for in each folder.
const INTERPRETERS: [&str; 3] = ["python", "python3", "python.exe"];

/// The folders below a prefix that have a folder for each version of Python.
const LIBRARY_FOLDERS: [&str; 4] = ["lib", "lib64", "local/lib", "local/lib64"];

/// The folders that Python takes packages from. The second is Debian's.
pub(super) const SITE_FOLDERS: [&str; 2] = ["site-packages", "dist-packages"];

/// An installation of Python or conda.
pub(super) struct Environment {
    /// The folder that it is installed in.
    pub prefix: PathBuf,
    /// The folders that hold its packages, none of them inside another.
    pub folders: Vec<PathBuf>,
}

/// Returns whether `folder` is the top of a virtual or conda environment.
pub(super) fn is_environment(folder: &Path) -> bool {
    folder.join(VENV_MARK).is_file() || folder.join(CONDA_MARK).is_dir()
}

/// Returns the paths in the environment variable `name`.
pub(super) fn paths_in(name: &str) -> Vec<PathBuf> {
    let value = env::var_os(name).unwrap_or_default();
    let paths = env::split_paths(&value);
    paths.filter(|path| !path.as_os_str().is_empty()).collect()
}

impl Environment {
    /// Returns the environment that `python` would start in.
    pub(super) fn active() -> Result<Self> {
        let mut prefixes = paths_in("VIRTUAL_ENV");
        prefixes.extend(paths_in("CONDA_PREFIX"));
        prefixes.retain(|prefix| is_environment(prefix));
        // An environment that was activated last, or put on the path by hand, comes first there.
        let on_path = prefix_on_path();
        if let Some(prefix) = &on_path
            && is_environment(prefix)
        {
            prefixes.insert(0, prefix.clone());
        }
        prefixes.extend(on_path);

        let Some(prefix) = prefixes.into_iter().next() else {
            let cause = "no Python or conda environment is active";
            return Err(Error::refused(cause).hint("activate one, or name its folder"));
        };
        let mut sites = site_folders(&prefix);
        sites.extend(shared_site_folders(&prefix));
        sites.extend(paths_in("PYTHONPATH"));
        Ok(Self::with_sites(prefix, &sites))
    }

    /// Returns the environment at `prefix`, without what this user's settings would add to it.
    pub(super) fn at(prefix: &Path) -> Self {
        Self::with_sites(prefix.into(), &site_folders(prefix))
    }

    fn with_sites(prefix: PathBuf, sites: &[PathBuf]) -> Self {
        let mut candidates = Vec::new();
        if prefix.join(CONDA_MARK).is_dir() {
            candidates = conda_folders(&prefix);
        }
        for site in sites {
            candidates.push(site.clone());
            candidates.extend(editable_folders(site));
        }

        let mut folders = Vec::new();
        let mut real_folders: Vec<PathBuf> = Vec::new();
        for folder in candidates {
            let Ok(real) = folder.canonicalize() else {
                continue;
            };
            if real.is_dir() && !real_folders.iter().any(|known| real.starts_with(known)) {
                folders.push(folder);
                real_folders.push(real);
            }
        }
        Self { prefix, folders }
    }
}

/// Returns the prefix of the first Python on the path.
fn prefix_on_path() -> Option<PathBuf> {
    let mut folders = paths_in("PATH").into_iter();
    let first = folders.find(|it| INTERPRETERS.iter().any(|name| it.join(name).is_file()))?;

    let mut interpreters: Vec<PathBuf> = INTERPRETERS.iter().map(|it| first.join(it)).collect();
    let link_targets = interpreters.iter().filter_map(|it| it.canonicalize().ok());
    interpreters.extend(link_targets.collect::<Vec<_>>());
    // A shim, such as pyenv's, lies in no prefix. pip has put this program beside the real one.
    interpreters.extend(env::current_exe());

    for interpreter in interpreters {
        if let Some(prefix) = prefix_above(&interpreter) {
            return Some(prefix.into());
        }
    }
    None
}

/// Returns the prefix of the Python at `path`, if that is one.
pub(super) fn prefix_of_interpreter(path: &Path) -> Option<&Path> {
    if !file_name_starts_with(path, "python") || !path.is_file() {
        return None;
    }
    prefix_above(path)
}

/// Outside a virtual environment, Windows has the interpreter at the top of its prefix.
fn prefix_above(interpreter: &Path) -> Option<&Path> {
    let mut above = interpreter.ancestors().skip(1).take(2);
    above.find(|it| is_environment(it) || !site_folders(it).is_empty())
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn conda_folders(prefix: &Path) -> Vec<PathBuf> {
    if !NOT_INSTALLED.iter().any(|name| prefix.join(name).is_dir()) {
        return vec![prefix.into()];
    }
    let mut folders = children(prefix);
    folders.retain(|folder| !NOT_INSTALLED.iter().any(|name| folder.ends_with(name)));
    folders
}

fn site_folders(prefix: &Path) -> Vec<PathBuf> {
    let mut parents = vec![prefix.join("Lib")];
    for name in LIBRARY_FOLDERS {
        let mut versions = children(&prefix.join(name));
        versions.retain(|folder| file_name_starts_with(folder, "python"));
        parents.extend(versions);
    }

    let mut sites = Vec::new();
    for parent in parents {
        sites.extend(SITE_FOLDERS.iter().map(|name| parent.join(name)));
    }
    sites.retain(|site| site.is_dir());
    sites
}

fn file_name_starts_with(path: &Path, start: &str) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(start.as_bytes())
}

/// Returns the folders of the base installation and of the user, unless the environment hides them.
fn shared_site_folders(prefix: &Path) -> Vec<PathBuf> {
    let mut sites = Vec::new();
    if let Ok(settings) = fs::read_to_string(prefix.join(VENV_MARK)) {
        let shares = setting(&settings, "include-system-site-packages");
        if !shares.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return sites;
        }
        if let Some(base) = setting(&settings, "home").and_then(|home| Path::new(home).parent()) {
            sites = site_folders(base);
        }
    }

    if let Some(home) = env::home_dir()
        && env::var_os("PYTHONNOUSERSITE").is_none()
    {
        for site in site_folders(&home.join(".local")) {
            // The folder above it is named for its version of Python.
            let version = site.parent().and_then(Path::file_name).unwrap_or_default();
            if prefix.join("lib").join(version).is_dir() {
                sites.push(site);
            }
        }
    }
    sites
}

fn setting<'a>(settings: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
    Some(value.trim())
}

/// Returns the source folders of the packages that `pip install -e` has put into `site`.
fn editable_folders(site: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for file in children(site) {
        let is_list = file.extension().is_some_and(|ending| ending == "pth");
        if !is_list && !file_name_starts_with(&file, "__editable__") {
            continue;
        }
        for line in fs::read_to_string(&file).unwrap_or_default().lines() {
            if is_list {
                folders.push(PathBuf::from(line.trim_end()));
            } else if line.starts_with("MAPPING") {
                // setuptools writes `MAPPING: dict[str, str] = {'name': '/its/folder'}`.
                folders.extend(line.split('\'').map(PathBuf::from));
            }
        }
    }
    folders.retain(|folder| folder.is_absolute());
    folders
}
