//! The arguments of `clang-offload-packager`, which LLVM 22 calls `llvm-offload-binary`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver;
use fatbundle_format::archive::{Member, Style};
use fatbundle_format::container::attributes::OffloadEntry;
use fatbundle_format::container::{Attributes, Container, Format, offload};
use fatbundle_format::target::Model;
use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Result, limits};
use fatbundle_unbundler::io::file_names::safe_part;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::io::output::{self, Outputs};
use fatbundle_unbundler::{Inventory, rewrite};

use super::dialect::Dialect;
use super::llvm_options::{Options, Syntax, path};
use crate::console::{self, Status};
use crate::process::CONTEXT;

const SYNTAX: Syntax = Syntax {
    original: "clang-offload-packager and llvm-offload-binary",
    flags: &["archive"],
    with_value: &["image", "o"],
    help: "Package device images as LLVM's offload binary, or take them out again

Usage: llvm-offload-binary -o OUT --image=file=FILE,triple=TRIPLE[,arch=ARCH][,kind=KIND][,KEY=VALUE]...
       llvm-offload-binary INPUT [--image=[file=OUT][,KEY=VALUE]...]... [--archive]

  -o OUT       the package to write
  --image=...  an image to package; with an INPUT, the values that the images to extract must have
  --archive    write the images that match to the static library that file= names

Example:
  llvm-offload-binary -o kernels.bin --image=file=add.spv,triple=spirv64-intel,kind=openmp
",
};

/// The keys and values of one `--image`. The values of a repeated key are joined.
struct Description(Vec<(Name, Name)>);

impl Description {
    fn parse(text: &Name) -> Self {
        let mut pairs: Vec<(Name, Name)> = Vec::new();
        for pair in text.split(|&byte| byte == b',') {
            let mut parts = pair.splitn(2, |&byte| byte == b'=');
            let (key, value) = (
                Name::from(parts.next().unwrap_or_default()),
                parts.next().unwrap_or_default(),
            );
            match pairs.iter_mut().find(|(known, _)| *known == key) {
                Some((_, joined)) => *joined = [joined, &b","[..], value].concat().into(),
                None => pairs.push((key, value.into())),
            }
        }
        Self(pairs)
    }

    fn get(&self, key: &str) -> Option<&Name> {
        self.0
            .iter()
            .find(|(known, _)| *known == key)
            .map(|(_, value)| value)
    }

    fn kind(&self) -> Result<Option<u16>> {
        let number = |kind: &Name| {
            Model::of_prefix(&kind.text())
                .and_then(offload::offload_kind)
                .ok_or_else(|| {
                    Error::refused(format!("`{kind}` is no kind"))
                        .hint("use openmp, cuda, hip or sycl")
                })
        };
        self.get("kind").map(number).transpose()
    }

    fn matches(&self, entry: &OffloadEntry) -> bool {
        self.0.iter().all(|(key, value)| match &*key.text() {
            "file" | "" => true,
            "kind" => *value == entry.model().name(),
            key => entry.get(key).cloned().unwrap_or_default() == *value,
        })
    }
}

pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(options) = SYNTAX.parse(arguments)? else {
        return Ok(Status::Done);
    };
    let descriptions: Vec<Description> = options.all("image").map(Description::parse).collect();
    match (&options.positional[..], options.last("o")) {
        ([], Some(output)) => package(&descriptions, &path(output))?,
        ([input], None) => unpackage(input, descriptions, &options)?,
        ([], None) => console::print(SYNTAX.help)?,
        _ => {
            return Err(Error::refused(
                "give either -o to package, or one input file to extract from",
            )
            .hint("see --help"));
        }
    }
    Ok(Status::Done)
}

fn package(descriptions: &[Description], output: &Path) -> Result<()> {
    const HIP: u16 = 4;
    const HIP_BEFORE_LLVM_21: u16 = 3;
    let (dialect, mut images) = (Dialect::choose(false)?, Vec::new());
    for description in descriptions {
        let files = description
            .get("file")
            .ok_or_else(|| Error::refused("an --image has no file="))?;
        console::warn(
            description
                .get("triple")
                .is_none()
                .then(|| format!("{files} has no triple=, so no linker will choose it")),
        );
        let offload_kind = description.kind()?.map_or(0, |kind| {
            if kind == HIP && dialect == Dialect::Llvm19 {
                HIP_BEFORE_LLVM_21
            } else {
                kind
            }
        });
        let mut strings = offload::in_llvm_order(description.0.clone());
        strings.retain(|(key, _)| *key != "file" && *key != "kind");
        for file in files
            .split(|&byte| byte == b',')
            .map(|file| path(&file.into()))
        {
            let data = input::open(&CONTEXT, &file)?;
            let by_extension = offload::IMAGE_EXTENSIONS[..6].iter().position(|known| {
                file.extension()
                    .is_some_and(|extension| extension == *known)
            });
            // Under LTO, clang calls its bitcode `.o`.
            let is_bitcode = fatbundle_format::image::bitcode::is_bitcode(&data.head(4)?);
            let image_kind = if is_bitcode {
                offload::image_kind(Kind::LlvmBitcode)
            } else {
                by_extension.unwrap_or(0) as u16
            };
            let entry = OffloadEntry {
                image_kind,
                offload_kind,
                flags: 0,
                strings: strings.clone(),
            };
            images.push(Image::new(entry.target(), data).with(Attributes::Offload(entry)));
        }
    }
    output::write(
        &CONTEXT,
        output,
        rewrite::stand_alone(&CONTEXT, &[Container::new(Format::OFFLOAD_BINARY, images)])?,
    )
}

/// An image that is an offload binary itself gives way to the images in it.
fn flatten(image: &Image, depth: u32, found: &mut Vec<(OffloadEntry, Image)>) -> Result<()> {
    limits::check(
        "the nesting of offload binaries",
        depth.into(),
        limits::NESTING.into(),
    )?;
    match &image.attributes {
        Attributes::Offload(_) if image.kind()? == Kind::OffloadBinary => {
            image
                .nested()?
                .iter()
                .flat_map(|inner| &inner.images)
                .try_for_each(|inner| flatten(inner, depth + 1, found))?;
        }
        Attributes::Offload(entry) => found.push((entry.clone(), image.clone())),
        _ => {}
    }
    Ok(())
}

fn unpackage(input: &Path, mut descriptions: Vec<Description>, options: &Options) -> Result<()> {
    let (inventory, mut images, mut outputs) = (
        Inventory::open_declared(&CONTEXT, input)?,
        Vec::new(),
        Outputs::new(&CONTEXT),
    );
    inventory
        .entries()
        .try_for_each(|entry| flatten(entry.image, 0, &mut images))?;
    descriptions.extend(descriptions.is_empty().then(|| Description(Vec::new())));
    for description in &descriptions {
        description.kind()?;
        let name = |(index, (entry, image)): (usize, &(OffloadEntry, Image))| {
            let part = |key| {
                entry.get(key).map_or(String::new(), |value| {
                    value
                        .text()
                        .split(':')
                        .map(|part| {
                            safe_part(part, 60) + if part.ends_with('-') { "-" } else { "" }
                        })
                        .collect::<Vec<_>>()
                        .join(":")
                })
            };
            let extension = offload::IMAGE_EXTENSIONS
                .get(usize::from(entry.image_kind))
                .unwrap_or(&"");
            let name = format!(
                "{}-{}-{}.{index}.{extension}",
                input.file_stem().unwrap_or_default().to_string_lossy(),
                part("triple"),
                part("arch")
            );
            Member::new(
                if fatbundle_unbundler::io::system::WINDOWS {
                    name.replace(':', "_")
                } else {
                    name
                }
                .into(),
                image.data.clone(),
            )
        };
        let members: Vec<Member> = images
            .iter()
            .filter(|(entry, _)| description.matches(entry))
            .enumerate()
            .map(name)
            .collect();
        let Some(last) = members.last() else {
            let present = Name::list(images.iter().map(|(_, image)| &image.target));
            return Err(Error::new(
                ErrorKind::NoMatch,
                format!("no offload image matches; those present are: {present}"),
            )
            .in_file(input));
        };
        match (description.get("file").map(path), options.has("archive")) {
            (None, true) => return Err(Error::refused("--archive needs a file= in each --image")),
            (Some(file), true) => outputs.stage(
                &file,
                archiver::encode(&CONTEXT, &members, Style::default())?,
            )?,
            (Some(file), false) => {
                if members.len() > 1 {
                    let cause =
                        format!("{} images match, and this file can take one", members.len());
                    return Err(Error::refused(cause)
                        .hint("add keys to the --image, leave out file=, or use --archive")
                        .in_file(&file));
                }
                outputs.stage(&file, last.data.clone())?;
            }
            (None, false) => members.iter().try_for_each(|member| {
                outputs.stage_named(
                    &PathBuf::from(&*member.name.text()),
                    member.data.clone(),
                    Default::default(),
                )
            })?,
        }
    }
    super::common::require_distinct(outputs.destinations())?;
    outputs.commit()
}
