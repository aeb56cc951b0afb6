//! Writes the images, and describes each for the manifest.

use fatbundle_format::image::Details;
use fatbundle_format::{Error, ErrorKind, Image, Kind, Result, stream};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::kernels::disassemble::disassemble;
use fatbundle_unbundler::manifest::{Description, ImageRow};
use fatbundle_unbundler::model::examine;
use fatbundle_unbundler::{Context, Entry, digest};

use super::folder::OutputFolder;
use super::hosts::UnitPositions;
use super::names::{ImageNames, TEXT_SUFFIX};
use crate::output::{Attributes, Outputs};

/// Writes the images of one file.
pub(super) struct ImageWriter<'a> {
    /// What the work runs in.
    pub context: &'a Context,
    /// Where the files go.
    pub folder: &'a OutputFolder<'a>,
    /// What they are called.
    pub names: ImageNames<'a>,
    /// Where the manifest has each unit.
    pub units: &'a UnitPositions,
    /// Whether SPIR-V text is written beside each module.
    pub disassemble: bool,
}

/// Images that wait to be committed.
pub(super) struct StagedImages {
    /// Their files.
    pub outputs: Outputs,
    /// Their rows for the manifest.
    pub rows: Vec<ImageRow>,
    /// What is wrong with those that were written all the same.
    pub damage: Vec<Error>,
}

impl ImageWriter<'_> {
    /// Stages the images on all cores. Their rows are in the order of their indexes.
    pub fn stage(&self, entries: &[Entry]) -> Result<StagedImages> {
        let images: Vec<&Image> = entries.iter().map(|entry| entry.image()).collect();
        let runs = self.context.map(&examine::by_stream(&images), |run| {
            let member = entries[run[0]].member();
            self.stage_run(entries, run)
                .map_err(|error| error.in_member(member))
        });

        let mut all = self.nothing_staged();
        for run in runs {
            let run = run?;
            all.outputs.absorb(run.outputs)?;
            all.rows.extend(run.rows);
            all.damage.extend(run.damage);
        }
        all.rows.sort_by_key(|row| row.description.index);
        Ok(all)
    }

    fn nothing_staged(&self) -> StagedImages {
        StagedImages {
            outputs: self.folder.outputs(),
            rows: Vec::new(),
            damage: Vec::new(),
        }
    }

    /// Stages the images at the positions in `run`, which come out of one stream.
    fn stage_run(&self, entries: &[Entry], run: &[usize]) -> Result<StagedImages> {
        let mut staged = self.nothing_staged();
        for &position in run {
            self.stage_image(entries[position], &mut staged)?;
        }
        stream::verify(&entries[run[0]].image().data)?;
        staged.outputs.settle()?;
        Ok(staged)
    }

    fn stage_image(&self, entry: Entry, staged: &mut StagedImages) -> Result<()> {
        let folder = self.folder.path();
        let outputs = &mut staged.outputs;
        let mut image = examine::at_hand(entry.image())?;

        // One that is too large for memory is decompressed once, into its file, and read there.
        let mut unnamed = None;
        if image.is_compressed() {
            let file = outputs.stage_unnamed(folder, image.data.clone())?;
            image.data = input::open(self.context, &file)?;
            unnamed = Some(file);
        }

        // An image that does not parse is still worth having: it may be the one under investigation.
        let (details, fault) = match image.inspect() {
            Ok(details) => (details, None),
            Err(fault) => (kind_alone(&image), Some(fault)),
        };
        let name = self.names.of(entry, &details);
        if let Some(fault) = fault
            && fault.kind() == ErrorKind::Damaged
        {
            let fault = fault.context(format_args!("{name} is damaged"));
            staged.damage.push(fault.within(&entry.unit.location));
        }

        let path = folder.join(&name);
        match unnamed {
            Some(file) => outputs.name(file, path)?,
            None => outputs.stage_named(&path, image.data.clone(), Attributes::default())?,
        }
        if self.disassemble && details.kind == Kind::Spirv {
            let path = folder.join(format!("{name}{TEXT_SUFFIX}"));
            outputs.stage_named(&path, disassemble(&image.data)?, Attributes::default())?;
        }

        staged.rows.push(self.row(entry, &image, name, &details)?);
        Ok(())
    }

    /// `image` is that of `entry`, with its bytes at hand.
    fn row(
        &self,
        entry: Entry,
        image: &Image,
        file: String,
        details: &Details,
    ) -> Result<ImageRow> {
        let description = Description {
            index: entry.index,
            member: entry.member().cloned(),
            container: entry.container_name().into(),
            kind: details.kind.name().into(),
            size: image.data.len(),
            kernels: details.kernel_names().cloned().collect(),
        };
        let mut row = ImageRow {
            file,
            target: image.target().clone(),
            sha256: Some(digest::sha256(&image.data)?),
            description,
            place: self.place_of(entry),
            embedded: entry.is_embedded(),
            range: None,
            attributes: image.attributes.clone(),
        };
        if entry.container.loaded {
            row.range = image.origin.clone();
        }
        Ok(row)
    }

    /// A half in a MIC companion counts as one more container of its host.
    fn place_of(&self, entry: Entry) -> (usize, usize, usize) {
        let unit = self.units.of(entry.owner);
        if entry.is_in_mic_companion() {
            let own = entry.owner.containers.iter().filter(|it| !it.hidden);
            return (unit, own.count(), 0);
        }
        (unit, entry.container_position(), entry.position())
    }
}

fn kind_alone(image: &Image) -> Details {
    Details {
        kind: image.kind().unwrap_or_default(),
        ..Details::default()
    }
}
