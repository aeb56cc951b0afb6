//! Takes images out of offload binaries.

use std::path::Path;

use fatbundle_bundler::archiver;
use fatbundle_bundler::output::Outputs;
use fatbundle_format::archive::{Member, Style};
use fatbundle_format::container::attributes::OffloadEntry;
use fatbundle_format::container::{Attributes, offload};
use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Result, limits};
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::system;

use super::description::Description;
use crate::compat::common::require_distinct;
use crate::process::CONTEXT;

/// The most bytes that a triple, a processor or a feature gets in a file's name.
const LONGEST_PART: usize = 60;

/// An image of an offload binary, with its keys and values.
struct Packaged {
    entry: OffloadEntry,
    image: Image,
}

/// Writes the images of `input` that match the `descriptions`, or all if there is none.
pub fn run(input: &Path, mut descriptions: Vec<Description>, as_archive: bool) -> Result<()> {
    let inventory = Inventory::open_declared(&CONTEXT, input)?;
    let mut images = Vec::new();
    for entry in inventory.entries() {
        flatten(entry.image(), 0, &mut images)?;
    }
    if descriptions.is_empty() {
        descriptions.push(Description::default());
    }

    let mut outputs = Outputs::new(&CONTEXT);
    for description in &descriptions {
        let members = matching(input, &images, description)?;
        let file = description
            .get("file")
            .map(|file| system::path_from_bytes(file));
        match file {
            Some(file) if as_archive => {
                let archive = archiver::encode(&CONTEXT, &members, Style::default())?;
                outputs.stage(&file, archive)?;
            }
            None if as_archive => {
                return Err(Error::refused("--archive needs a file= in each --image"));
            }
            Some(file) => stage_only_one(&file, &members, &mut outputs)?,
            None => {
                for member in members {
                    let path = system::path_from_bytes(&member.name);
                    outputs.stage_named(&path, member.data, Default::default())?;
                }
            }
        }
    }
    require_distinct(
        outputs
            .staged()
            .iter()
            .map(|file| file.destination.as_path()),
    )?;
    outputs.commit()
}

/// An image that is an offload binary itself gives way to the images in it.
fn flatten(image: &Image, depth: u32, found: &mut Vec<Packaged>) -> Result<()> {
    limits::check(
        "the nesting of offload binaries",
        depth.into(),
        limits::NESTING.into(),
    )?;
    let Attributes::Offload(entry) = &image.attributes else {
        return Ok(());
    };
    if image.kind()? != Kind::OffloadBinary {
        found.push(Packaged {
            entry: entry.clone(),
            image: image.clone(),
        });
        return Ok(());
    }

    for container in image.nested()?.iter() {
        for inner in &container.images {
            flatten(inner, depth + 1, found)?;
        }
    }
    Ok(())
}

/// Returns the images that match `description`, each under the name of its file. There must be one.
fn matching(input: &Path, images: &[Packaged], description: &Description) -> Result<Vec<Member>> {
    // A misspelt kind gets its own message.
    description.offload_kind()?;

    let mut members = Vec::new();
    for packaged in images {
        if description.matches(&packaged.entry) {
            let name = file_name(input, &packaged.entry, members.len());
            members.push(Member::new(name, packaged.image.data.clone()));
        }
    }
    if members.is_empty() {
        let present = Name::list(images.iter().map(|packaged| &packaged.image.target));
        let cause = format!("no offload image matches; those present are: {present}");
        return Err(Error::new(ErrorKind::NoMatch, cause).in_file(input));
    }
    Ok(members)
}

fn stage_only_one(file: &Path, members: &[Member], outputs: &mut Outputs) -> Result<()> {
    let [member] = members else {
        let cause = format!("{} images match, and this file can take one", members.len());
        return Err(Error::refused(cause)
            .hint("add keys to the --image, leave out file=, or use --archive")
            .in_file(file));
    };
    outputs.stage(file, member.data.clone())
}

/// Returns the name that LLVM gives to the `index`-th matching image.
fn file_name(input: &Path, entry: &OffloadEntry, index: usize) -> Name {
    let stem = input.file_stem().unwrap_or_default().to_string_lossy();
    let triple = name_part(entry, "triple");
    let arch = name_part(entry, "arch");
    let extension = offload::IMAGE_EXTENSIONS
        .get(usize::from(entry.image_kind))
        .unwrap_or(&"");

    let name = format!("{stem}-{triple}-{arch}.{index}.{extension}");
    if system::WINDOWS {
        return name.replace(':', "_").into();
    }
    name.into()
}

/// Returns the value of `key` in harmless letters. A feature keeps its colon and its sign.
fn name_part(entry: &OffloadEntry, key: &str) -> String {
    let Some(value) = entry.get(key) else {
        return String::new();
    };
    let mut parts = Vec::new();
    for part in value.text().split(':') {
        let mut safe = safe_part(part, LONGEST_PART);
        if part.ends_with('-') {
            safe.push('-');
        }
        parts.push(safe);
    }
    parts.join(":")
}
