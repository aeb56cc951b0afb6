//! `manifest.json`: what `extract` wrote, with all that is needed to pack or wrap it again.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use fatbundle_format::archive::Style;
use fatbundle_format::container::{Attributes, Format, Options};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Region, Result};
use serde::{Deserialize, Serialize};

use crate::io::{input, paths, text_file};
use crate::{Context, digest};

/// The name of the manifest in its folder.
pub const FILE_NAME: &str = "manifest.json";
/// The version of its format.
pub const SCHEMA: u32 = 1;

/// The images of one file, and how they were stored.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The version of its format.
    pub schema: u32,
    /// The file that was extracted.
    #[serde(default)]
    pub source: String,
    /// What the source was linked for, where it was an x86-64 object or linked file.
    #[serde(default)]
    pub platform: Option<Platform>,
    /// The style of the archive that the source was, if it was one.
    #[serde(default)]
    pub archive: Option<Style>,
    /// Whether only some of the images or members were extracted.
    #[serde(default)]
    pub partial: bool,
    /// The images.
    pub images: Vec<ImageRow>,
    /// The members of an archive, or the one file.
    #[serde(default)]
    pub units: Vec<UnitRow>,
    /// Where it was read from.
    #[serde(skip)]
    pub path: PathBuf,
    /// What reading its files runs in.
    #[serde(skip)]
    pub context: Context,
}

/// One image.
#[derive(Serialize, Deserialize)]
pub struct ImageRow {
    /// Its file, from the manifest's folder.
    pub file: String,
    /// Its target id.
    pub target: Name,
    /// The digest that its file must have.
    #[serde(default)]
    pub sha256: Option<String>,
    /// What it is.
    #[serde(flatten)]
    pub description: Description,
    /// The positions of its unit, of its container in that, and of the image in that.
    #[serde(default)]
    pub place: (usize, usize, usize),
    /// Whether it is a copy of bytes that stay in the host's file. Nothing is rebuilt from those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub embedded: bool,
    /// Where it lay in a loaded section, if the host refers to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range<u64>>,
    /// What its container says about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attributes: Attributes,
}

/// What people and their scripts want to know of an image. Nothing is rebuilt from it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// Its index, as `list` shows it.
    pub index: usize,
    /// The archive member that held it.
    pub member: Option<Name>,
    /// The format of its container.
    pub container: String,
    /// Its kind.
    pub kind: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its kernels.
    pub kernels: Vec<Name>,
}

/// One file or archive member.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UnitRow {
    /// Its name, if it is a member.
    pub member: Option<Name>,
    /// Its host code.
    pub host: Host,
    /// Its containers.
    pub containers: Vec<ContainerRow>,
}

/// The host code around some containers.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    /// The containers stand alone.
    #[default]
    None,
    /// There was one, but it was not asked for.
    NotExtracted,
    /// It lies in a file.
    File {
        /// That file, from the manifest's folder.
        file: String,
        /// The digest that the file must have.
        sha256: Option<String>,
    },
    /// A registration object is written anew.
    Registration {
        /// What it is for.
        platform: Platform,
        /// The symbols that make a linker take it.
        anchors: Vec<Name>,
    },
}

/// One container.
#[derive(Serialize, Deserialize)]
pub struct ContainerRow {
    /// Its format.
    pub format: Format,
    /// The section that held it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<Name>,
    /// Where it lay in a loaded section, whose symbols and relocations still say so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range<u64>>,
    /// How it was written.
    #[serde(flatten)]
    pub options: Options,
    /// The host's own entries, where it is a bundle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_entries: Vec<HostEntry>,
}

/// The host's own entry in a bundle.
#[derive(Serialize, Deserialize)]
pub struct HostEntry {
    /// Its position in the bundle.
    pub position: usize,
    /// Its target id.
    pub target: Name,
    /// Its contents.
    pub host: Host,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The one field that the manifests of every schema have.
#[derive(Deserialize)]
struct Version {
    schema: u32,
}

impl Manifest {
    /// Reads the manifest at `path`, which may also be the folder that holds it.
    pub fn read(context: &Context, path: &Path) -> Result<Self> {
        let mut path = path.to_owned();
        if path.is_dir() {
            path.push(FILE_NAME);
        }
        let text = text_file::read(context, &path)?;
        let mut manifest = Self::decode(&text).map_err(|error| error.in_file(&path))?;
        manifest.path = path;
        manifest.context = context.clone();
        Ok(manifest)
    }

    fn decode(text: &[u8]) -> Result<Self> {
        let Version { schema } = serde_json::from_slice(text).map_err(invalid)?;
        if schema != SCHEMA {
            let cause = format!("manifests of schema {schema} are not known");
            return Err(Error::unsupported(cause).hint("use a newer fatbundle"));
        }
        serde_json::from_slice(text).map_err(invalid)
    }

    /// Returns its text.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut text = serde_json::to_vec_pretty(self)
            .map_err(|error| Error::unsupported(format!("cannot write the manifest: {error}")))?;
        text.push(b'\n');
        Ok(text)
    }

    /// Returns the path of a file that it names, which must lie below its own folder.
    pub fn path_of(&self, file: &str) -> Result<PathBuf> {
        let relative = PathBuf::from(file.replace('\\', "/"));
        let mut parts = relative.components();
        if !parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            let cause = format!(
                "the file {} lies outside the manifest's folder",
                Name::from(file)
            );
            let refusal = Error::refused(cause).hint("copy it there, and give a relative name");
            return Err(refusal.in_file(&self.path));
        }
        Ok(paths::folder_of(&self.path).join(relative))
    }

    /// Returns its own path, and those of the images and hosts that it names.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let mut hosts = Vec::new();
        for unit in &self.units {
            hosts.push(&unit.host);
            for container in &unit.containers {
                hosts.extend(container.host_entries.iter().map(|entry| &entry.host));
            }
        }

        let mut paths = vec![self.path.clone()];
        for row in &self.images {
            paths.push(self.path_of(&row.file)?);
        }
        for host in hosts {
            if let Host::File { file, .. } = host {
                paths.push(self.path_of(file)?);
            }
        }
        Ok(paths)
    }

    /// Opens a file that it names, which must still have its digest.
    pub fn open(&self, file: &str, sha256: Option<&str>) -> Result<Region> {
        let path = self.path_of(file)?;
        let data = input::open(&self.context, &path)?;
        if let Some(stated) = sha256
            && !digest::sha256(&data)?.eq_ignore_ascii_case(stated)
        {
            let refusal = Error::refused("its SHA-256 digest is not the one in the manifest");
            let hint = "if you changed the file on purpose, delete its \"sha256\" there";
            return Err(refusal.hint(hint).in_file(&path));
        }
        Ok(data)
    }

    /// Opens all of its images.
    pub fn load_images(&self) -> Result<Vec<Image>> {
        let images = self.context.map(&self.images, |row| self.load_image(row));
        images.into_iter().collect()
    }

    fn load_image(&self, row: &ImageRow) -> Result<Image> {
        let data = self.open(&row.file, row.sha256.as_deref())?;
        let mut image = Image::new(row.target.clone(), data).with(row.attributes.clone());
        image.origin = row.range.clone();
        Ok(image)
    }
}

fn invalid(error: serde_json::Error) -> Error {
    let cause = format!(
        "this is no valid manifest: {}",
        Name::from(error.to_string())
    );
    Error::refused(cause).hint("`fatbundle extract` writes one")
}
