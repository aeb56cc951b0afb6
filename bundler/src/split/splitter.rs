//! Splits one program or shared library.

use std::collections::BTreeMap;

use fatbundle_format::host::Object;
use fatbundle_format::host::elf::Header;
use fatbundle_format::host::startup::loader;
use fatbundle_format::split::companion::{self, Written};
use fatbundle_format::split::{Build, Companion, Identity, Index};
use fatbundle_format::{Error, FilePath, Name, Region, Result, plan};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::gpus::Coverage;
use fatbundle_unbundler::stores::OwnStore;
use fatbundle_unbundler::{Finding, Inventory, companions, digest};

use super::assign::{Assigner, Holding};
use super::groups::Group;
use super::movable::{Modules, Movable, Staying};
use super::naming::Naming;
use super::output::Job;
use super::{check, pieces};
use crate::edit::{Change, Changes, Permissions};
use crate::linked;

const PARTLY_MOVED: &str = "some of its device code cannot move, and would still run on a GPU whose \
    companion is not installed; a library that overlooks a failed launch, as cuBLAS does, then gives \
    wrong results";

/// From so many bytes on, the user is told that the companions are larger than their library was.
const NOTABLE_GROWTH: u64 = 1 << 20;

/// What has become of one file.
#[derive(Default)]
pub(super) struct SplitFile {
    /// Its new bytes, or `None` where it stays as it is.
    pub host: Option<Region>,
    pub companions: Vec<NewCompanion>,
    /// The device code that it keeps.
    pub staying: Staying,
    /// Whether it is a store's file that has gone to a device wheel as it is.
    pub has_moved_whole: bool,
    /// For a store's file, the positions of the groups with a GPU that may load it.
    pub served_groups: Vec<usize>,
    pub warnings: Vec<Finding>,
}

impl SplitFile {
    /// Returns a file that keeps all of its device code, for this reason.
    pub fn unchanged(inventory: &Inventory, reason: &str) -> Self {
        Self {
            staying: Staying::all_of(inventory, reason),
            ..Self::default()
        }
    }
}

/// A companion that is yet to be written.
#[derive(Clone)]
pub(super) struct NewCompanion {
    /// The position of its group.
    pub group: usize,
    /// What its host says about it.
    pub listed: Companion,
    pub data: Region,
}

/// How the files of one input are split.
pub(super) struct Splitter<'a> {
    groups: &'a [Group],
    naming: &'a Naming,
    permissions: Permissions,
}

/// Returns the file that `found` is a copy of, or else its own path.
pub(super) fn original_of(found: &Found) -> &FilePath {
    let earlier = found.same_as.as_ref().or(found.hard_link_to.as_ref());
    earlier.unwrap_or(found.path())
}

impl<'a> Splitter<'a> {
    pub fn new(job: &'a Job, naming: &'a Naming) -> Self {
        Self {
            groups: &job.groups,
            naming,
            permissions: job.options.permissions,
        }
    }

    /// Splits a file. One from which nothing can move stays as it is.
    ///
    /// Its companions are named after `original`, so that the copies of a library come out alike.
    pub fn split(&self, inventory: &Inventory, original: &FilePath) -> Result<SplitFile> {
        let _span = tracing::info_span!("split", path = %inventory.path()).entered();
        let split = self.split_and_check(inventory, Name::of_path(original.file_name()));
        let mut split = split.map_err(|error| error.in_file(inventory.path()))?;
        let warnings = split.warnings.into_iter();
        split.warnings = warnings.map(|it| it.in_file(inventory.path())).collect();
        Ok(split)
    }

    fn split_and_check(&self, inventory: &Inventory, host_name: Name) -> Result<SplitFile> {
        if inventory.root.split.is_some() {
            let refusal = Error::refused("it was written by `split`");
            return Err(refusal.hint("join the library again with `fatbundle repair --from`"));
        }
        inventory.require_whole()?;
        if !inventory.has_device_code() {
            return Ok(SplitFile::default());
        }
        let Some(Ok(Some(object))) = inventory.linked().map(|unit| unit.object()) else {
            let reason = "only programs and shared libraries can load companions";
            return Ok(SplitFile::unchanged(inventory, reason));
        };
        let header = match loader::suitable_header(&object) {
            Ok(header) => header,
            Err(refusal) => return Ok(SplitFile::unchanged(inventory, &refusal.description())),
        };

        let modules = Modules::of(inventory, &object)?;
        let movable = modules.movable;
        let mut split = SplitFile {
            staying: modules.staying,
            ..SplitFile::default()
        };
        if movable.is_empty() {
            return Ok(split);
        }
        // Only a wheel's store moves along with the library.
        let keeps_store = self.naming.distribution.is_none() && OwnStore::of(inventory)?.is_some();
        if self.naming.is_optional && (modules.keeps_code_in_use || keeps_store) {
            let loss = codes::FORCED.says(PARTLY_MOVED);
            let otherwise = "leave out --optional, or keep this file whole with --exclude";
            self.permissions
                .allow(loss, otherwise, &mut split.warnings)?;
        }
        linked::check_signature(&inventory.root, self.permissions, &mut split.warnings)?;

        let index = self.add_companions(inventory, header, host_name, &movable, &mut split)?;
        split.warnings.extend(growth(inventory, &split.companions));
        let emptied = emptied(inventory, &movable, &mut split.warnings)?;
        let host = loader::embed(&Object::parse_host(&emptied)?, &index.encode().into())
            .map_err(|error| error.hint("link it again, or leave it out with --exclude"))?;
        let companions = split.companions.iter();
        check::result(
            inventory,
            &host,
            companions.map(|it| (&it.listed, &it.data)),
        )?;
        split.host = Some(host);
        Ok(split)
    }

    /// Gives `split` its companions, and returns the index that lists them.
    ///
    /// Every named group gets one, even an empty one, by which the loader sees that it is installed.
    fn add_companions(
        &self,
        inventory: &Inventory,
        header: &Header,
        host_name: Name,
        movable: &BTreeMap<usize, Movable>,
        split: &mut SplitFile,
    ) -> Result<Index> {
        let coverage = Coverage::of(inventory)?;
        let assigner = Assigner::new(&coverage, self.groups, |it| {
            std::ptr::eq(it.module.unit, &inventory.root)
                && movable.contains_key(&it.module.container_position())
        });
        let mut holdings = assigner.holdings(self.groups);
        if holdings.last().is_some_and(Holding::is_empty) {
            holdings.pop();
        }

        let page_size = companion::page_size(header);
        let mut modules = Vec::new();
        for module in inventory.root.modules() {
            if let Some(movable) = movable.get(&module.container_position()) {
                modules.push(pieces::CutModule::new(module, movable, &holdings));
            }
        }
        pieces::choose_aligned(&mut modules, page_size);

        let mut companions = Vec::new();
        let mut files: Vec<Written> = Vec::new();
        for (number, (holding, group)) in holdings.iter().zip(self.groups).enumerate() {
            let draft = self.identity(number, Build::default(), &host_name);
            let file = pieces::lay_out(header, &draft, &mut modules)?;
            let served = assigner.served_by(holding);
            companions.push(Companion {
                file_name: group.file_name(&host_name),
                size: file.loaded_size,
                gpus: group.list.gpus.clone(),
                serves: served.gpus,
                serves_later: served.later,
                wheel: self.naming.device_stem(group).into(),
                remedy: companions::remedy(&self.naming.device_stem(group).into()).into(),
            });
            files.push(file);
        }

        let mut index = Index {
            build: Build::default(),
            is_optional: self.naming.is_optional,
            page_size: page_size as u32,
            advice: self.naming.advice(self.groups, &companions).into(),
            host_name,
            companions,
            modules: modules.into_iter().map(|module| module.listed).collect(),
        };
        index.build = build_of(inventory, &index)?;
        for (group, (file, listed)) in files.iter().zip(&index.companions).enumerate() {
            let identity = self.identity(group, index.build, &index.host_name);
            split.companions.push(NewCompanion {
                group,
                listed: listed.clone(),
                data: file.seal(&identity, companions::content_digest)?,
            });
        }
        Ok(index)
    }

    fn identity(&self, number: usize, build: Build, host_name: &Name) -> Identity {
        Identity {
            number: number as u32,
            build,
            host_name: host_name.clone(),
            host_wheel: self.naming.host_stem().into(),
        }
    }
}

/// Returns a warning where the `companions` take much more room than the whole file did.
fn growth(inventory: &Inventory, companions: &[NewCompanion]) -> Option<Finding> {
    let before = inventory.root.data.len();
    let after: u64 = companions.iter().map(|it| it.data.len()).sum();
    let mut containers = inventory.root.containers.iter();
    let is_compressed = containers.any(|it| it.options.compression.is_some());
    if !is_compressed || after < before + NOTABLE_GROWTH {
        return None;
    }
    Some(codes::GROWN.says(format!(
        "its companions take {} times its size, as they hold its compressed bundles unpacked; \
         --exclude keeps it whole",
        after.div_ceil(before)
    )))
}

/// The same file, split in the same way, is the same build. So the output is the same every time.
fn build_of(inventory: &Inventory, draft: &Index) -> Result<Build> {
    let both = plan::join([&inventory.root.data, &draft.encode().into()]);
    Ok(digest::fingerprint(&both)?.to_le_bytes())
}

/// Returns the file without the images of the modules that move.
fn emptied(
    inventory: &Inventory,
    movable: &BTreeMap<usize, Movable>,
    warnings: &mut Vec<Finding>,
) -> Result<Region> {
    let mut changes = Changes::default();
    for entry in inventory.own_entries() {
        if movable.contains_key(&entry.container_position()) {
            changes.at(&entry.location(), Change::Drop);
        }
    }

    // The summary says which modules stay, so the editor need not.
    let mut of_editor = Vec::new();
    let content = changes.apply(inventory, &mut of_editor)?;
    of_editor.retain(|warning| !linked::is_about_pins(warning));
    warnings.extend(of_editor);
    content.into_region(&inventory.context)
}
