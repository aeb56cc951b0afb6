//! `manifest.json`: what `extract` wrote, with all that is needed to pack or wrap it again.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use fatbundle_format::archive::Style;
use fatbundle_format::container::{Attributes, Format, Options};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Region, Result};
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::io::{input, paths, text};
use crate::tree::examine;

pub const FILE_NAME: &str = "manifest.json";
pub const SCHEMA: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub schema: u32,
    #[serde(default)]
    pub source: String,
    /// What the source was linked for, where it was an x86-64 object or linked file.
    #[serde(default)]
    pub platform: Option<Platform>,
    #[serde(default)]
    pub archive: Option<Style>,
    /// Whether only some of the images or members were extracted.
    #[serde(default)]
    pub partial: bool,
    pub images: Vec<ImageRow>,
    /// The members of an archive, or the one file.
    #[serde(default)]
    pub units: Vec<UnitRow>,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub context: Context,
}

#[derive(Serialize, Deserialize)]
pub struct ImageRow {
    pub file: String,
    pub target: Name,
    #[serde(default)]
    pub sha256: Option<String>,
    #[serde(flatten)]
    pub description: Description,
    /// The positions of its unit, of its container in that, and of the image in that.
    #[serde(default)]
    pub place: (usize, usize, usize),
    /// Whether it is a copy of bytes that stay in the host's file, so that nothing is rebuilt from it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub embedded: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range<u64>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attributes: Attributes,
}

/// For people and their scripts; nothing is rebuilt from it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub index: usize,
    pub member: Option<Name>,
    pub container: String,
    pub kind: String,
    pub size: u64,
    pub kernels: Vec<Name>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UnitRow {
    pub member: Option<Name>,
    pub host: Host,
    pub containers: Vec<ContainerRow>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    /// The containers stand alone.
    #[default]
    None,
    /// There was one, but it was not asked for.
    NotExtracted,
    File {
        file: String,
        sha256: Option<String>,
    },
    /// A registration object is written anew.
    Registration {
        platform: Platform,
        anchors: Vec<Name>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct ContainerRow {
    pub format: Format,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<Name>,
    /// Where it lay in a loaded section, whose symbols and relocations still say so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range<u64>>,
    #[serde(flatten)]
    pub options: Options,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_entries: Vec<HostEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct HostEntry {
    pub position: usize,
    pub target: Name,
    pub host: Host,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Manifest {
    /// `path` may also be the folder that holds the manifest.
    pub fn read(context: &Context, path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            schema: u32,
        }
        let path = if path.is_dir() {
            path.join(FILE_NAME)
        } else {
            path.into()
        };
        let text = text::read(context, &path)?;
        let invalid = |error: serde_json::Error| {
            Error::refused(format!(
                "this is no valid manifest: {}",
                Name::from(error.to_string())
            ))
            .hint("`fatbundle extract` writes one")
            .in_file(&path)
        };
        let Version { schema } = serde_json::from_slice(&text).map_err(invalid)?;
        if schema != SCHEMA {
            return Err(
                Error::unsupported(format!("manifests of schema {schema} are not known"))
                    .hint("use a newer fatbundle")
                    .in_file(&path),
            );
        }
        let manifest: Self = serde_json::from_slice(&text).map_err(invalid)?;
        Ok(Self {
            path,
            context: context.clone(),
            ..manifest
        })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut text = serde_json::to_vec_pretty(self)
            .map_err(|error| Error::unsupported(format!("cannot write the manifest: {error}")))?;
        text.push(b'\n');
        Ok(text)
    }

    /// A file that the manifest names, which must lie below it and still have its digest.
    pub fn open(&self, file: &str, sha256: Option<&str>) -> Result<Region> {
        let relative = PathBuf::from(file.replace('\\', "/"));
        if !relative
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            let cause = format!(
                "the file {} lies outside the manifest's folder",
                Name::from(file)
            );
            return Err(Error::refused(cause)
                .hint("copy it there, and give a relative name")
                .in_file(&self.path));
        }
        let path = paths::folder_of(&self.path).join(relative);
        let data = input::open(&self.context, &path)?;
        match sha256 {
            Some(digest) if !examine::sha256(&data)?.eq_ignore_ascii_case(digest) => Err(
                Error::refused("its SHA-256 digest is not the one in the manifest")
                    .hint("if you changed the file on purpose, delete its \"sha256\" there")
                    .in_file(&path),
            ),
            _ => Ok(data),
        }
    }

    pub fn load_images(&self) -> Result<Vec<Image>> {
        let load = |row: &ImageRow| {
            let mut image = Image::new(
                row.target.clone(),
                self.open(&row.file, row.sha256.as_deref())?,
            )
            .with(row.attributes.clone());
            image.origin = row.range.clone();
            Ok(image)
        };
        self.context.map(&self.images, load).into_iter().collect()
    }
}
