//! The layers of container images, in tables and as JSON.

use std::collections::BTreeMap;

use fatbundle_format::{FilePath, Name};
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::package::container_image::sizes::{
    ContainerImageSizes, LayerSizes, LibraryCopy, RepeatedLibrary,
};
use fatbundle_unbundler::wording::{bytes, count};
use serde::Serialize;

use crate::commands::report::document::Document;
use crate::commands::report::table::Table;
use crate::commands::report::{json_name, json_path};

/// The table of repeated libraries has the copies of so many.
const MOST_LIBRARIES: usize = 10;

/// A step of a build is cut behind so many characters.
const MOST_STEP_CHARACTERS: usize = 60;

/// Docker's history starts each step that ran a command so.
const SHELL: &str = "/bin/sh -c ";

/// The container images that a walk has passed through, by their paths.
#[derive(Default)]
pub struct ContainerImages(BTreeMap<FilePath, ContainerImageSizes>);

/// The layers of one container image.
#[derive(Serialize)]
pub struct ContainerImageJson<'a> {
    path: String,
    layers: Vec<LayerJson<'a>>,
    repeated_libraries: Vec<RepeatedLibraryJson<'a>>,
}

#[derive(Serialize)]
struct LayerJson<'a> {
    number: usize,
    name: &'a str,
    created_by: Option<&'a str>,
    stored: u64,
    size: u64,
    hidden: u64,
}

#[derive(Serialize)]
struct RepeatedLibraryJson<'a> {
    name: &'a str,
    copies: Vec<CopyJson>,
}

#[derive(Serialize)]
struct CopyJson {
    path: String,
    layer: usize,
    size: u64,
    hidden: bool,
}

impl ContainerImages {
    /// Notes the container images that `found` lies in.
    pub fn note(&mut self, found: &Found) {
        let packages = std::iter::successors(found.file.package(), |it| it.outer.as_ref());
        for package in packages {
            for image in &package.listing.images {
                let mut path = package.path.clone();
                if !image.folder.as_os_str().is_empty() {
                    path = path.inside(&image.folder);
                }
                self.0.entry(path).or_insert_with(|| image.clone());
            }
        }
    }

    /// Adds the tables of each image.
    pub fn describe(&self, document: &mut Document) {
        for (path, image) in &self.0 {
            let mut summary = format!(": {}", count(image.layers.len(), "layer"));
            let hidden: u64 = image.layers.iter().map(|layer| layer.hidden).sum();
            if hidden > 0 {
                summary += &format!("; later ones hide {} of the earlier", bytes(hidden));
            }
            document.heading(&document.name(path), &summary);
            document.table(&layer_table(), &image.layers);
            describe_repeated(document, &image.repeated);
        }
    }

    /// Returns all that is known about each image.
    pub fn json(&self) -> Vec<ContainerImageJson<'_>> {
        let mut images = Vec::new();
        for (path, image) in &self.0 {
            images.push(ContainerImageJson {
                path: json_path(path),
                layers: image.layers.iter().map(layer_json).collect(),
                repeated_libraries: image.repeated.iter().map(library_json).collect(),
            });
        }
        images
    }
}

fn describe_repeated(document: &mut Document, libraries: &[RepeatedLibrary]) {
    if libraries.is_empty() {
        return;
    }
    let further: u64 = libraries.iter().map(RepeatedLibrary::further_bytes).sum();
    document.line(format_args!(
        "libraries that are there more than once: {}, whose further copies take {}",
        libraries.len(),
        bytes(further)
    ));

    let largest = libraries.iter().take(MOST_LIBRARIES);
    let shown = largest.map(|library| library.copies.len()).sum();
    let copies: Vec<LibraryCopy> = libraries.iter().flat_map(|it| it.copies.clone()).collect();
    document.table_of_first(&copy_table(), &copies, shown);
}

fn layer_table() -> Table<'static, LayerSizes> {
    let mut table: Table<LayerSizes> = Table::new();
    table.figures("Layer", |row| row.number.to_string());
    table.figures("Stored", |row| bytes(row.stored));
    table.figures("Files", |row| bytes(row.files));
    table.figures("Hidden", |row| match row.hidden {
        0 => "-".into(),
        hidden => bytes(hidden),
    });
    table.names("Made by", step_of);
    table
}

fn copy_table() -> Table<'static, LibraryCopy> {
    let mut table: Table<LibraryCopy> = Table::new();
    table.figures("Layer", |row| row.layer.to_string());
    table.figures("Size", |row| bytes(row.size));
    table.words("", |row| if row.is_hidden { "hidden" } else { "" }.into());
    table.names("Library", |row| Name::of_path(&row.path).to_string());
    table
}

/// Returns the start of the step that made `layer`, on one line, or else its digest.
fn step_of(layer: &LayerSizes) -> String {
    let step = layer.created_by.as_deref().unwrap_or(&layer.title);
    let step = step.split_once(SHELL).map_or(step, |(_, command)| command);
    let line = step.split_whitespace().collect::<Vec<_>>().join(" ");

    let mut start: String = line.chars().take(MOST_STEP_CHARACTERS).collect();
    if start.len() < line.len() {
        start.push('…');
    }
    Name::from(start).to_string()
}

fn layer_json(layer: &LayerSizes) -> LayerJson<'_> {
    LayerJson {
        number: layer.number,
        name: &layer.title,
        created_by: layer.created_by.as_deref(),
        stored: layer.stored,
        size: layer.files,
        hidden: layer.hidden,
    }
}

fn library_json(library: &RepeatedLibrary) -> RepeatedLibraryJson<'_> {
    let mut copies = Vec::new();
    for copy in &library.copies {
        copies.push(CopyJson {
            path: json_name(&Name::of_path(&copy.path)),
            layer: copy.layer,
            size: copy.size,
            hidden: copy.is_hidden,
        });
    }
    RepeatedLibraryJson {
        name: &library.name,
        copies,
    }
}
