//! Bundling.

use fatbundle_format::container::{Compression, Container, Format, bundle_sections};
use fatbundle_format::host::Object;
use fatbundle_format::host::edit::{NewSection, Role};
use fatbundle_format::{Error, Image, Region, Result};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::io::output::{self, Content};
use fatbundle_unbundler::rewrite;
use fatbundle_unbundler::tree::Node;

use super::request::{FileType, Request};
use crate::compat::dialect::Dialect;
use crate::console;
use crate::process::CONTEXT;

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|_| std::env::var("OFFLOAD_BUNDLER_IGNORE_ENV_VAR").as_deref() != Ok("1"))
}

/// A variable that makes no sense is passed over with a warning, as LLVM does.
fn number<T: std::str::FromStr>(name: &str, is_valid: impl Fn(&T) -> bool) -> Option<T> {
    let number = variable(name)?.parse().ok().filter(is_valid);
    console::warn(
        number
            .is_none()
            .then(|| format!("{name} has no valid value, and is ignored")),
    );
    number
}

fn compression(request: &Request, dialect: Dialect, size: u64) -> Result<Option<Compression>> {
    if !request
        .options
        .setting("compress")
        .unwrap_or_else(|| variable("OFFLOAD_BUNDLER_COMPRESS").as_deref() == Some("1"))
    {
        return Ok(None);
    }
    let version = number("COMPRESSED_BUNDLE_FORMAT_VERSION", |version| {
        (2..=3).contains(version)
    });
    let mut compression =
        Compression::new(version.or((dialect == Dialect::Llvm22).then_some(3)), size);
    let level = request
        .options
        .number("compression-level")?
        .or_else(|| number("OFFLOAD_BUNDLER_COMPRESSION_LEVEL", |_| true));
    compression.level = level.unwrap_or(compression.level);
    Ok(Some(compression))
}

pub(super) fn run(request: &Request) -> Result<()> {
    let dialect = request.dialect()?;
    let images = request
        .targets
        .iter()
        .zip(&request.inputs)
        .map(|(id, path)| {
            Ok(Image::new(
                dialect.stored_id(id),
                input::open(&CONTEXT, path)?,
            ))
        });
    let images = images.collect::<Result<Vec<Image>>>()?;
    let size: u64 = images.iter().map(|image| image.data.len()).sum();
    let compression = compression(request, dialect, size)?;
    let host = images
        .iter()
        .find(|image| image.is_host() && request.file_type == FileType::Object)
        .map(|host| Node::scan(Default::default(), host.data.clone()));
    let content = match host
        .as_ref()
        .map(|host| Ok::<_, Error>(host_object(host)?.map(|object| (host, object))))
        .transpose()?
        .flatten()
    {
        Some(_) if request.options.has("###") => {
            console::note("no external command is needed, and under -### no object is written");
            return Ok(());
        }
        Some((host, object)) => {
            console::warn(compression.map(
                |_| "an object's bundle sections cannot be compressed, so -compress has no effect",
            ));
            into_object(request, dialect, host, &object, images)?.into()
        }
        None => {
            let mut container = Container::new(Format::BUNDLE, images);
            (container.options.compression, container.options.alignment) = (
                compression,
                request
                    .options
                    .number::<u32>("bundle-align")?
                    .map(u64::from),
            );
            if let FileType::Text(comment) = request.file_type {
                (container.format, container.options.comment) =
                    (Format::TEXT_BUNDLE, Some(comment.into()));
            }
            rewrite::stand_alone(&CONTEXT, &[container])?
        }
    };
    if let Content::Compressed(raw, Compression { version, level }) = &content
        && request
            .options
            .setting("verbose")
            .unwrap_or_else(|| variable("OFFLOAD_BUNDLER_VERBOSE").as_deref() == Some("1"))
    {
        console::note(format!(
            "compressing {} bytes with zstd at level {level}, as a bundle of version {version}",
            raw.len()
        ));
    }
    output::write(&CONTEXT, &request.outputs[0], content)
}

/// `None` where the host is no object, as for HIP's `/dev/null`, and a binary bundle is meant.
fn host_object(host: &Node) -> Result<Option<Object>> {
    host.require_whole()?;
    if fatbundle_format::archive::is_mach_o(&host.data.head(4)?) {
        return Err(host
            .data
            .unsupported(0, "device code cannot be added to a Mach-O object"));
    }
    if fatbundle_format::image::bitcode::is_bitcode(&host.data.head(4)?) {
        console::warn([
            "the host is LLVM bitcode, so the output is a binary bundle, which linkers and archivers cannot read",
        ]);
    }
    host.object()
}

fn into_object(
    request: &Request,
    dialect: Dialect,
    host: &Node,
    object: &Object,
    images: Vec<Image>,
) -> Result<Region> {
    let slots: Vec<_> = images.iter().map(|image| image.target.slot()).collect();
    let is_replaced = |old: &Image| old.is_host() || slots.contains(&old.target.slot());
    let mut containers = host.containers.clone();
    containers.retain(|container| {
        container.format != Format::BUNDLE_SECTION || !container.images.iter().any(is_replaced)
    });
    containers.extend(images.into_iter().map(|image| {
        if image.is_host() {
            bundle_sections::host_marker(image.target.id)
        } else {
            bundle_sections::container(image)
        }
    }));
    let lists_symbols: fn(&Image) -> bool = match request
        .options
        .setting("add-target-symbols-to-bundled-object")
        .unwrap_or(dialect == Dialect::Intel)
    {
        true => |image| image.inspect().is_ok(),
        false => |_| false,
    };
    let mut edit = rewrite::edit(
        &CONTEXT,
        object,
        &host.containers,
        &containers,
        lists_symbols,
    )?;
    // The editor leaves out a host's entry that has no device's beside it.
    let sections = containers
        .iter()
        .filter(|container| container.format == Format::BUNDLE_SECTION);
    if let [marker] = sections
        .flat_map(|container| &container.images)
        .collect::<Vec<_>>()[..]
    {
        let name = bundle_sections::section_name(marker.target());
        edit.add.push(NewSection {
            name,
            role: Role::Excluded,
            data: marker.data.clone(),
        });
    }
    edit.apply(object)
}
