//! Measures all files below the paths, and each path as a whole.

use fatbundle_bundler::thin::Thin;
use std::collections::HashSet;
use std::path::PathBuf;

use fatbundle_format::{Error, FilePath, Result};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::files::{self, Found, Links, Walk};
use fatbundle_unbundler::report::size::{self, Detail, Sizes};
use serde::{Serialize, Serializer};

use crate::commands::report::{UnreadRow, json_path};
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
    pub path: FilePath,
    #[serde(flatten)]
    pub sizes: Sizes,
}

/// One of the paths on the command line.
#[derive(Default, Serialize)]
pub struct Given {
    #[serde(serialize_with = "as_name")]
    pub path: FilePath,
    /// Its bytes as it is, which the budget applies to.
    pub size: u64,
    /// The bytes of the packages that it is or holds.
    pub packed: Option<u64>,
    /// The bytes of all its files, once those packages are unpacked.
    pub on_disk: u64,
    pub budget: Option<u64>,
    pub over_budget: Option<bool>,
}

fn as_name<S: Serializer>(path: &FilePath, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&json_path(path))
}

pub struct Survey {
    /// Those that were named, or that may hold device code.
    pub files: Vec<(Found, Measured)>,
    pub given: Vec<Given>,
    pub status: Status,
}

fn measure(found: &Found, detail: Detail, thin: &Thin) -> Result<Measured> {
    let mut inventory = found.open(&CONTEXT)?.with_side_files();
    let side_files = std::mem::take(&mut inventory.side_files);
    inventory.require_whole()?;
    if found.is_named() {
        inventory.require_known()?;
    }

    let mut measured = Measured {
        sizes: measure_one(&inventory, detail, thin)?,
        packed: found.packed,
        unread: UnreadRow::all(&inventory),
        ..Measured::default()
    };
    measured
        .unread
        .extend(measured.sizes.unread.iter().map(UnreadRow::of));
    for side_file in side_files {
        let Some(contents) = side_file.contents else {
            continue;
        };
        let sizes = contents.and_then(|side| {
            side.require_whole()?;
            measure_one(&side, detail, thin)
        });
        let path = side_file.file.path;
        match sizes {
            Ok(sizes) => measured.side_files.push(SideFile { path, sizes }),
            Err(error) => measured.unread.push(UnreadRow::of(&error)),
        }
    }
    Ok(measured)
}

/// The saving is what `thin` itself would make of the file.
fn measure_one(inventory: &Inventory, detail: Detail, thin: &Thin) -> Result<Sizes> {
    let mut sizes = size::measure(inventory, detail)?;
    if !thin.gpus.is_empty() {
        let after = thin.size_after(inventory)?.unwrap_or(sizes.size);
        sizes.saving = Some(sizes.size.saturating_sub(after));
        sizes.saving_for = thin.gpus.gpus.clone();
    }
    Ok(sizes)
}

impl Survey {
    pub fn of(paths: &[PathBuf], detail: Detail, thin: &Thin, budget: Option<u64>) -> Result<Self> {
        let given = paths
            .iter()
            .map(|path| Given {
                path: path.into(),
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
            let is_hard_link = found.hard_link_to.is_some() && found.file.package().is_none();
            let size = if is_hard_link { 0 } else { found.size };
            // Of a part of a package, only that part was asked for.
            let around =
                std::iter::successors(found.file.package(), |package| package.outer.as_ref());
            match around
                .take_while(|package| package.path.to_name().len() >= given.path.to_name().len())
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
            if found.is_named() || has_code || file.error.is_some() || !file.unread.is_empty() {
                survey.files.push((found.clone(), file));
            }
            Ok(())
        };
        let walk = Walk::new(&CONTEXT, paths, Links::Skip);
        files::for_each_file(&CONTEXT, walk, |found| measure(found, detail, thin), add)?;
        survey
            .given
            .iter_mut()
            .for_each(|given| given.over_budget = budget.map(|budget| given.size > budget));
        Ok(survey)
    }

    /// What the totals are made of: no copy, and no side file twice.
    pub fn counted(&self) -> impl Iterator<Item = (&FilePath, &Sizes)> {
        let files = self
            .files
            .iter()
            .filter(|(found, file)| found.same_as.is_none() && file.error.is_none());
        let sides = files
            .clone()
            .flat_map(|(_, file)| &file.side_files)
            .map(|side| (&side.path, &side.sizes));
        let mut seen = HashSet::new();
        let all = files
            .map(|(found, file)| (found.path(), &file.sizes))
            .chain(sides);
        all.filter(move |(path, _)| seen.insert(real_path(path)))
    }
}

fn real_path(path: &FilePath) -> FilePath {
    let real = path.on_disk().and_then(|path| path.canonicalize().ok());
    real.map_or(path.clone(), |real| FilePath::from(&real))
}
