//! Joins the files for several targets into one.

use crate::compat::common::write;
use fatbundle_bundler::edit::object as rewrite;
use fatbundle_bundler::output::Content;
use fatbundle_format::container::{Compression, Container, Format, bundle_sections};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{NewSection, Role};
use fatbundle_format::image::bitcode;
use fatbundle_format::{Image, Location, Region, Result, archive};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::model::Unit;

use super::request::{FileType, Request, TARGET_SYMBOLS};
use super::variables;
use crate::compat::dialect::Dialect;
use crate::console;
use crate::process::CONTEXT;

/// The version of the compressed format that LLVM 22 writes.
const LLVM_22_FORMAT_VERSION: u16 = 3;

/// The object that gets the other targets' code as sections.
struct Host {
    object: Object,
    /// The device code that it has already.
    containers: Vec<Container>,
}

/// Bundles the inputs of `request` into its output.
pub fn run(request: &Request) -> Result<()> {
    let dialect = request.dialect()?;
    let mut images = Vec::new();
    for (id, path) in request.targets.iter().zip(&request.inputs) {
        let data = input::open(&CONTEXT, path)?;
        images.push(Image::new(dialect.stored_id(id), data));
    }
    let size = images.iter().map(|image| image.data.len()).sum();
    let compression = compression(request, dialect, size)?;
    let output = &request.outputs[0];

    let Some(host) = host_object(request, &images)? else {
        let content = stand_alone(request, images, compression)?;
        return write(output, content);
    };
    if request.options.has("###") {
        console::note("no external command is needed, and under -### no object is written");
        return Ok(());
    }
    if compression.is_some() {
        console::warn([
            "an object's bundle sections cannot be compressed, so -compress has no effect",
        ]);
    }
    let object = into_object(request, dialect, &host, images)?;
    write(output, object)
}

/// Returns how a bundle of `size` bytes is to be compressed, if at all.
fn compression(request: &Request, dialect: Dialect, size: u64) -> Result<Option<Compression>> {
    let options = &request.options;
    if !options
        .setting("compress")
        .unwrap_or_else(variables::compress)
    {
        return Ok(None);
    }

    let mut version = variables::format_version();
    if version.is_none() && dialect == Dialect::Llvm22 {
        version = Some(LLVM_22_FORMAT_VERSION);
    }
    let mut compression = Compression::new(version, size);
    let level = options.number("compression-level")?;
    if let Some(level) = level.or_else(variables::compression_level) {
        compression.level = level;
    }
    Ok(Some(compression))
}

/// Returns `None` where the host is no object, as for HIP's `/dev/null`, and a binary bundle is
/// meant.
fn host_object(request: &Request, images: &[Image]) -> Result<Option<Host>> {
    if request.file_type != FileType::Object {
        return Ok(None);
    }
    let Some(host) = images.iter().find(|image| image.is_host()) else {
        return Ok(None);
    };

    let node = Unit::scan(Location::default(), host.data.clone());
    node.require_whole()?;
    let head = host.data.head(4)?;
    if archive::is_mach_o(&head) {
        let cause = "device code cannot be added to a Mach-O object";
        return Err(host.data.unsupported(0, cause));
    }
    if bitcode::is_bitcode(&head) {
        console::warn([
            "the host is LLVM bitcode, so the output is a binary bundle, which linkers and \
             archivers cannot read",
        ]);
    }

    let Some(object) = node.object()? else {
        return Ok(None);
    };
    Ok(Some(Host {
        object,
        containers: node.containers,
    }))
}

/// Returns a text or binary bundle of the `images`.
fn stand_alone(
    request: &Request,
    images: Vec<Image>,
    compression: Option<Compression>,
) -> Result<Content> {
    let options = &request.options;
    let mut container = Container::new(Format::BUNDLE, images);
    container.options.compression = compression;
    container.options.alignment = options.number::<u32>("bundle-align")?.map(u64::from);
    if let FileType::Text(comment) = request.file_type {
        container.format = Format::TEXT_BUNDLE;
        container.options.comment = Some(comment.into());
    }

    let content = rewrite::stand_alone(&CONTEXT, &[container])?;
    if let Content::Compressed(raw, Compression { version, level }) = &content
        && options
            .setting("verbose")
            .unwrap_or_else(variables::verbose)
    {
        console::note(format!(
            "compressing {} bytes with zstd at level {level}, as a bundle of version {version}",
            raw.len()
        ));
    }
    Ok(content)
}

/// Returns the `host` with a section for each of the `images`.
fn into_object(
    request: &Request,
    dialect: Dialect,
    host: &Host,
    images: Vec<Image>,
) -> Result<Region> {
    let mut containers = host.containers.clone();
    containers.retain(|container| !is_replaced(container, &images));
    for image in images {
        if image.is_host() {
            containers.push(bundle_sections::host_marker(image.target.id));
        } else {
            containers.push(bundle_sections::container(image));
        }
    }

    let by_default = dialect == Dialect::Intel;
    let adds_symbols = request
        .options
        .setting(TARGET_SYMBOLS)
        .unwrap_or(by_default);
    let lists_symbols_of: fn(&Image) -> bool = if adds_symbols {
        |image| image.inspect().is_ok()
    } else {
        |_| false
    };
    let mut edit = rewrite::edit(
        &CONTEXT,
        &host.object,
        &host.containers,
        &containers,
        lists_symbols_of,
    )?;

    // The editor leaves out a host's entry that has no device's beside it.
    let entries: Vec<&Image> = containers
        .iter()
        .filter(|container| container.format == Format::BUNDLE_SECTION)
        .flat_map(|container| &container.images)
        .collect();
    if let [marker] = entries[..] {
        edit.add.push(NewSection {
            name: bundle_sections::section_name(marker.target()),
            role: Role::Excluded,
            data: marker.data.clone(),
        });
    }
    edit.apply(&host.object)
}

/// Returns whether `old` is a bundle section for the host, or for the target of a `new` image.
fn is_replaced(old: &Container, new: &[Image]) -> bool {
    if old.format != Format::BUNDLE_SECTION {
        return false;
    }
    old.images.iter().any(|image| {
        let slot = image.target.slot();
        image.is_host() || new.iter().any(|new| new.target.slot() == slot)
    })
}
