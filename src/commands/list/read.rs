//! Reads what `list` shows of one file.

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Model;
use fatbundle_format::image::Details;
use fatbundle_format::requests::Pointee;
use fatbundle_format::{Error, ErrorKind, Kind, Name, Result, stream};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::model::examine;
use fatbundle_unbundler::{Entry, Inventory, Selection, digest};
use serde::Serialize;

use crate::commands::report::{self, UnreadRow, json_name};

/// What is shown besides the headers. Each of these takes reading the images.
#[derive(Clone, Copy)]
pub struct Extras {
    /// Whether each image's kernels are shown.
    pub kernels: bool,
    /// Whether each image's digest is shown.
    pub hash: bool,
}

/// The images of one file.
#[derive(Default, Serialize)]
pub struct ImageList {
    /// The images that are selected.
    pub images: Vec<ListRow>,
    /// What else the user should know about where its device code lies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The parts that were passed by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<UnreadRow>,
    /// What is wrong with the file or with its images.
    #[serde(skip)]
    pub errors: Vec<Error>,
    /// What the file holds instead, if the selection matches nothing in it.
    #[serde(skip)]
    pub mismatch: Option<Error>,
}

/// One image, with the fields that JSON has for it.
#[derive(Default, Serialize)]
pub struct ListRow {
    /// Its number, which `--index` takes.
    pub index: usize,
    /// The archive member whose host code it serves.
    pub member: Option<String>,
    /// The format of its container.
    pub container: &'static str,
    /// The section that holds its container.
    pub section: Option<String>,
    /// Its target id.
    pub target: String,
    /// Its form, unless that would take decompressing its bundle.
    pub kind: Option<Kind>,
    /// Its decompressed size.
    pub size: u64,
    /// Whether it is stored compressed.
    pub compressed: bool,
    /// Its digest, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// Its kernels, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<Vec<String>>,
    /// The devices that the image itself names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// The variables of a MIC image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<Vec<String>>,
    /// The libraries that a MIC image needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub libraries: Option<Vec<String>>,
    /// Whether it stayed behind in a linked file, where it does not run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub leftover: bool,
    /// Its member as `--member` selects it.
    #[serde(skip)]
    pub selector: Option<Name>,
}

/// What reading one image has yielded.
#[derive(Default)]
struct Inspection {
    kind: Option<Kind>,
    sha256: Option<String>,
    details: Option<Result<Details>>,
}

impl ImageList {
    /// Returns the list of a file that cannot be read.
    pub fn failed(error: Error) -> Self {
        Self {
            errors: vec![error],
            ..Self::default()
        }
    }

    /// Lists the selected images of a file.
    pub fn read(found: &Found, selection: &Selection, extras: Extras) -> Result<Self> {
        let inventory = report::open(found)?;
        let mut list = Self {
            errors: inventory.problems().collect(),
            unread: UnreadRow::all(&inventory),
            ..Self::default()
        };

        let mut entries = Vec::new();
        match selection.apply(&inventory) {
            Ok(selected) => entries = selected,
            Err(error) if error.kind() == ErrorKind::NoMatch => list.mismatch = Some(error),
            Err(error) => list.errors.push(error),
        }

        let inspections = inspect_all(&inventory, &entries, extras);
        for (&entry, inspection) in entries.iter().zip(inspections) {
            let mut row = ListRow::of(entry, extras);
            if let Err(fault) = inspection.and_then(|it| row.add(it)) {
                list.errors.push(fault.within(&entry.unit.location));
            }
            list.images.push(row);
        }
        list.errors.dedup_by_key(|error| error.to_string());
        list.notes = notes(&inventory, &entries);
        Ok(list)
    }
}

impl ListRow {
    fn of(entry: Entry, extras: Extras) -> Self {
        let container = entry.container;
        Self {
            index: entry.index,
            member: entry.member().map(json_name),
            container: entry.container_name(),
            section: container.section.as_ref().map(json_name),
            target: json_name(&entry.target().id),
            size: entry.image().data.len(),
            compressed: entry.image().is_compressed(),
            kernels: extras.kernels.then(Vec::new),
            leftover: entry.unit.is_linked()
                && !container.loaded
                && container.format != Format::GFX_BINARY,
            selector: entry.owner.location.selector(),
            ..Self::default()
        }
    }

    /// Fails where the image does not parse. Its kind and digest are kept all the same.
    fn add(&mut self, inspection: Inspection) -> Result<()> {
        self.kind = inspection.kind;
        self.sha256 = inspection.sha256;
        let Some(details) = inspection.details.transpose()? else {
            return Ok(());
        };

        if let Some(kernels) = &mut self.kernels {
            kernels.extend(details.kernel_names().map(json_name));
        }
        if details.kind == Kind::K1om {
            self.variables = Some(details.variables.iter().map(json_name).collect());
            self.libraries = Some(details.libraries.iter().map(json_name).collect());
        }
        self.devices = details.devices;
        Ok(())
    }
}

fn inspect_all(
    inventory: &Inventory,
    entries: &[Entry],
    extras: Extras,
) -> Vec<Result<Inspection>> {
    if extras.kernels || extras.hash {
        return examine::each(&inventory.context, entries, |it| inspect_whole(it, extras));
    }
    entries.iter().map(|&entry| inspect_start(entry)).collect()
}

/// Reads only the first bytes, and none of an image in a compressed bundle.
fn inspect_start(entry: Entry) -> Result<Inspection> {
    let image = entry.image();
    let mut inspection = Inspection::default();
    if entry.container.options.compression.is_none() {
        let kind = image.kind();
        stream::release(&image.data);
        inspection.kind = Some(kind?);
    }
    if entry.is(Model::Mic) {
        inspection.details = Some(image.inspect());
    }
    Ok(inspection)
}

fn inspect_whole(entry: Entry, extras: Extras) -> Result<Inspection> {
    let image = examine::at_hand(entry.image())?;
    let mut inspection = Inspection::default();
    if extras.kernels || entry.is(Model::Mic) {
        inspection.details = Some(image.inspect());
    }
    inspection.kind = match &inspection.details {
        Some(Ok(details)) => Some(details.kind),
        _ => Some(image.kind()?),
    };
    if extras.hash {
        inspection.sha256 = Some(digest::sha256(&image.data)?);
    }
    Ok(inspection)
}

/// Says where device code lies that is not in the file itself.
fn notes(inventory: &Inventory, entries: &[Entry]) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(half) = entries.iter().find(|entry| entry.is_in_mic_companion()) {
        let companion = &half.unit.location.file;
        notes.push(format!("its MIC device code lies in {companion}"));
    }

    let mut in_side_files = entries.iter().filter(|entry| entry.is_in_side_file());
    if in_side_files.any(|entry| !entry.is_in_mic_companion()) {
        let note = "some of its device code lies in the library that `repair` wrote beside it";
        notes.push(note.into());
    }

    let wrappers = inventory.root.wrappers();
    if wrappers.iter().any(|it| it.points_at == Pointee::External) {
        notes.push("its HIP device code is external: it was moved to side files".into());
    }
    notes
}
