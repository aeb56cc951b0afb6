//! Measures all files below the paths, and each path as a whole.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::paths;
use fatbundle_unbundler::report::size::{self, Detail, Sizes};
use fatbundle_unbundler::tree::Found;
use serde::{Serialize, Serializer};

use crate::commands::report::{UnreadRow, for_each_file, json_name};
use crate::console::{self, Status};
use crate::process::CONTEXT;

#[derive(Default, Serialize)]
pub struct Measured {
    #[serde(flatten)]
    pub sizes: Sizes,
    /// Its bytes in its package, where they can be told from those of the other files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packed: Option<u64>,
    pub side_files: Vec<SideFile>,
    pub unread: Vec<UnreadRow>,
    #[serde(skip)]
    pub error: Option<Error>,
}

#[derive(Serialize)]
pub struct SideFile {
    #[serde(serialize_with = "as_name")]
    pub path: PathBuf,
    #[serde(flatten)]
    pub sizes: Sizes,
}

/// One of the paths on the command line.
#[derive(Default, Serialize)]
pub struct Given {
    #[serde(serialize_with = "as_name")]
    pub path: PathBuf,
    /// Its bytes as it is, which the budget applies to.
    pub size: u64,
    /// The bytes of the packages that it is or holds.
    pub packed: Option<u64>,
    /// The bytes of all its files, once those packages are unpacked.
    pub on_disk: u64,
    pub budget: Option<u64>,
    pub over_budget: Option<bool>,
}

fn as_name<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&json_name(&Name::of_path(path)))
}

pub struct Survey {
    /// Those that were named, or that may hold device code.
    pub files: Vec<(Found, Measured)>,
    pub given: Vec<Given>,
    pub status: Status,
}

fn measure(found: &Found, detail: Detail) -> Result<Measured> {
    let inventory = found.open(&CONTEXT)?;
    inventory.problems().next().map_or(Ok(()), Err)?;
    inventory
        .require_known()
        .or_else(|error| if found.named { Err(error) } else { Ok(()) })?;
    let sizes = size::measure(&inventory, detail)?;
    let mut unread = Vec::from_iter(
        UnreadRow::all(&inventory)
            .into_iter()
            .chain(sizes.unread.iter().map(UnreadRow::of)),
    );
    let mut side_files = Vec::new();
    for path in if found.is_binary() {
        size::side_files(&inventory)
    } else {
        Vec::new()
    } {
        match Inventory::open_whole(&CONTEXT, &path).and_then(|side| size::measure(&side, detail)) {
            Ok(sizes) => side_files.push(SideFile { path, sizes }),
            Err(error) => unread.push(UnreadRow::of(&error)),
        }
    }
    Ok(Measured {
        sizes,
        packed: found.packed,
        side_files,
        unread,
        error: None,
    })
}

impl Survey {
    pub fn of(paths: &[PathBuf], detail: Detail, budget: Option<u64>) -> Result<Self> {
        let given = paths
            .iter()
            .map(|path| Given {
                path: path.clone(),
                budget,
                ..Given::default()
            })
            .collect();
        let (mut survey, mut packages) = (
            Self {
                files: Vec::new(),
                given,
                status: Status::Done,
            },
            HashSet::new(),
        );
        let add = |found: &Found, measured: Result<Measured>| {
            let given = &mut survey.given[found.argument];
            let is_hard_link = found
                .same_as
                .as_ref()
                .is_some_and(|first| paths::same_file(first, &found.path));
            let size = if is_hard_link { 0 } else { found.size };
            // Of a part of a package, only that part was asked for.
            let around = std::iter::successors(found.package(), |package| package.outer.as_ref());
            match around
                .take_while(|package| {
                    package.path.as_os_str().len() >= given.path.as_os_str().len()
                })
                .last()
            {
                Some(package) if packages.insert((found.argument, package.path.clone())) => {
                    given.size += package.data.len();
                    *given.packed.get_or_insert(0) += package.data.len();
                }
                Some(_) => {}
                None => given.size += size,
            }
            given.on_disk += size;
            let file = measured.unwrap_or_else(|error| {
                survey.status = survey.status.max(console::report(&error));
                Measured {
                    error: Some(error),
                    ..Measured::default()
                }
            });
            let has_code = !file.sizes.targets.is_empty() || !file.side_files.is_empty();
            if found.named || has_code || file.error.is_some() || !file.unread.is_empty() {
                survey.files.push((found.clone(), file));
            }
            Ok(())
        };
        for_each_file(paths, |found| measure(found, detail), add)?;
        survey
            .given
            .iter_mut()
            .for_each(|given| given.over_budget = budget.map(|budget| given.size > budget));
        Ok(survey)
    }

    /// What the totals are made of: no copy, and no side file twice.
    pub fn counted(&self) -> impl Iterator<Item = (&Path, &Sizes)> {
        let files = self
            .files
            .iter()
            .filter(|(found, file)| found.same_as.is_none() && file.error.is_none());
        let sides = files
            .clone()
            .flat_map(|(_, file)| &file.side_files)
            .map(|side| (&*side.path, &side.sizes));
        let mut seen = HashSet::new();
        let all = files
            .map(|(found, file)| (&*found.path, &file.sizes))
            .chain(sides);
        all.filter(move |(path, _)| seen.insert(path.canonicalize().unwrap_or(path.into())))
    }
}
