//! Writes a file's images, and on request its hosts, to a folder with a manifest.

mod earlier;
mod folder;
mod hosts;
mod images;
mod names;
mod subfolders;

use std::path::{Path, PathBuf};

use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::file_names::FileNames;
use fatbundle_unbundler::io::paths::folder_of;
use fatbundle_unbundler::manifest::{self, Manifest};
use fatbundle_unbundler::model::SideRole;
use fatbundle_unbundler::{Entry, Inventory, Selection};

use self::earlier::EarlierExtraction;
use self::folder::{ExtractionSources, OutputFolder};
use self::hosts::HostWriter;
use self::images::ImageWriter;
use self::names::ImageNames;
pub use self::subfolders::Subfolders;
use crate::output::{Attributes, Outputs};

/// What to take out of a file.
#[derive(Clone, Debug, Default)]
pub struct Extraction {
    /// The images to write.
    pub selection: Selection,
    /// Whether to write the host objects too, without their device code.
    pub host: bool,
    /// Whether to write SPIR-V text beside each module.
    pub disassemble: bool,
    /// Whether to replace files that no extraction wrote, or that were changed since.
    pub force: bool,
}

/// What an extraction wrote.
#[derive(Clone, Debug)]
pub struct Extracted {
    /// The images' files, in the order of their indexes.
    pub images: Vec<PathBuf>,
    /// What is wrong with images that were written all the same.
    pub damage: Vec<Error>,
    /// The files of an earlier extraction that are still in the folder.
    pub stale: Vec<PathBuf>,
}

/// An extraction whose files wait to be committed.
struct StagedExtraction {
    outputs: Outputs,
    manifest: Manifest,
    damage: Vec<Error>,
}

impl Extraction {
    /// Writes the images and `manifest.json` to `folder`, all or nothing.
    pub fn run(&self, inventory: &Inventory, folder: impl AsRef<Path>) -> Result<Extracted> {
        self.extract(inventory, folder.as_ref(), ExtractionSources::default())
    }

    /// Works as [`Self::run`] does, for a file that was found in a folder or package.
    pub fn run_in_tree(
        &self,
        inventory: &Inventory,
        subfolders: &mut Subfolders,
    ) -> Result<Extracted> {
        let file = inventory.path();
        let root = &subfolders.source;
        let mut sources = ExtractionSources::default();
        sources.files.add_below(root, file);
        match file.on_disk() {
            Some(path) => sources.folders.add_below(root, &folder_of(path).into()),
            None => sources.folders.add_below(root, file),
        }
        self.extract(inventory, &subfolders.of(file), sources)
    }

    fn extract(
        &self,
        inventory: &Inventory,
        name: &Path,
        mut sources: ExtractionSources,
    ) -> Result<Extracted> {
        let entries = self.choose(inventory, name)?;
        sources.files.add(inventory.path());
        for side_file in &inventory.side_files {
            sources.files.add(&side_file.file.path);
        }

        let _span = tracing::info_span!("write images", folder = %Name::of_path(name)).entered();
        let folder = OutputFolder::open(&inventory.context, name, sources)?;
        let staged = self.stage(inventory, &entries, &folder);
        let staged = staged.map_err(|error| error.in_file(inventory.path()))?;

        let mut stale = Vec::new();
        if folder.existed() {
            let earlier = EarlierExtraction::read(&inventory.context, name);
            if !self.force {
                earlier.require_no_loss(&staged.outputs)?;
            }
            earlier::keep_private(&staged.outputs)?;
            stale = earlier.stale_files(&staged.manifest);
        }
        staged.outputs.commit()?;
        folder.finish()?;

        let rows = staged.manifest.images.iter();
        Ok(Extracted {
            images: rows.map(|row| name.join(&row.file)).collect(),
            damage: staged.damage,
            stale,
        })
    }

    /// Returns the images to write, or why nothing can be written to `folder`.
    fn choose<'a>(&self, inventory: &'a Inventory, folder: &Path) -> Result<Vec<Entry<'a>>> {
        inventory.require_whole()?;
        inventory.require_known()?;
        if folder.starts_with("-") {
            let refusal = Error::refused("the images cannot go to standard output");
            return Err(refusal.hint("name a folder"));
        }
        if self.host && inventory.side_file(SideRole::KernelLibrary).is_some() {
            let refusal = Error::refused("the host's code cannot be taken out of a linked file");
            return Err(refusal.hint(hosts::HINT).in_file(inventory.path()));
        }

        let entries = self.selection.apply(inventory)?;
        if entries.is_empty() && !self.host {
            return Err(self.selection.nothing_matches(inventory));
        }
        Ok(entries)
    }

    fn stage(
        &self,
        inventory: &Inventory,
        entries: &[Entry],
        folder: &OutputFolder,
    ) -> Result<StagedExtraction> {
        let source = Name::of_path(inventory.path().file_name());
        let mut hosts = HostWriter {
            inventory,
            member: self.selection.member.as_ref(),
            writes_hosts: self.host,
            folder: folder.path(),
            outputs: folder.outputs(),
            names: FileNames::default(),
        };
        let (units, positions) = hosts.describe(&source)?;

        let writer = ImageWriter {
            context: &inventory.context,
            folder,
            names: ImageNames::new(&source, inventory.entries().len()),
            units: &positions,
            disassemble: self.disassemble,
        };
        let images = writer.stage(entries)?;

        let mut manifest = Manifest {
            schema: manifest::SCHEMA,
            source: source.text().into(),
            platform: platform_of(entries)?,
            archive: inventory.archive(),
            images: images.rows,
            units,
            ..Manifest::default()
        };
        if self.is_partial(inventory, entries) {
            mark_as_partial(&mut manifest);
        }

        let mut outputs = hosts.outputs;
        outputs.absorb(images.outputs)?;
        let path = folder.path().join(manifest::FILE_NAME);
        outputs.stage_named(&path, manifest.encode()?, Attributes::default())?;
        Ok(StagedExtraction {
            outputs,
            manifest,
            damage: images.damage,
        })
    }

    fn is_partial(&self, inventory: &Inventory, entries: &[Entry]) -> bool {
        let lacks_members = self.selection.member.is_some() && inventory.root.members.len() > 1;
        lacks_members || entries.len() < inventory.entries().len()
    }
}

/// Returns what the host of the first image was built for, if that is x86-64.
fn platform_of(entries: &[Entry]) -> Result<Option<Platform>> {
    if let Some(first) = entries.first()
        && let Some(object) = first.owner.object()?
        && object.is_x86_64()
    {
        return Ok(Some(Platform::of(&object)));
    }
    Ok(None)
}

fn mark_as_partial(manifest: &mut Manifest) {
    manifest.partial = true;
    // What `thin` has noted holds only for all the images.
    for unit in &mut manifest.units {
        for container in &mut unit.containers {
            container.options.note = None;
        }
    }
}
