//! A saved container image as the input of an edit, and how one is told from its first bytes.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use fatbundle_format::{FilePath, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::io::{input, spool};
use fatbundle_unbundler::package::container_image::documents::{self, INDEX, MANIFEST, OCI_LAYOUT};
use fatbundle_unbundler::package::tar::{EntryKind, TarReader};
use fatbundle_unbundler::package::{Codec, Package, PackageFormat, sniff, tar};

/// So many bytes show the first files of an archive. bzip2 gives nothing for less than a block.
const PREVIEW_BYTES: u64 = 1 << 20;

/// The hexadecimal digits of a SHA-256 digest. Those of other digests are more.
const DIGEST_DIGITS: usize = 64;

/// One or more container images, as they were saved.
#[derive(Clone)]
pub struct SavedContainerImage {
    pub(super) path: FilePath,
    pub(super) form: Form,
    /// The compression of the archive as a whole.
    pub(in crate::edit) codec: Codec,
}

/// The way to the files of a [`SavedContainerImage`].
#[derive(Clone)]
pub(super) enum Form {
    /// They are listed. The package is a tar file.
    ListedArchive(Arc<Package>),
    /// They are listed. The package is a folder, or an archive that is not written.
    ListedFiles(Arc<Package>),
    /// They lie in this compressed tar file, which is read only once.
    Compressed(Region),
    /// They come through a pipe, as a tar file.
    Piped(Arc<Mutex<dyn Read + Send>>),
}

/// Opens what the user has named as the input of an edit.
///
/// Where that starts as the archive of a container image does, this returns it as such too. It is
/// then read as it comes, where any other pipe is saved first.
pub fn open_input(
    context: &Context,
    path: &Path,
) -> Result<(FileRef, Option<SavedContainerImage>)> {
    if input::is_pipe(path) && !context.keeps_pipes() {
        return open_pipe(context, path).map_err(|error| error.in_file(path));
    }
    let file = FileRef::named(context, path)?;
    if file.package().is_some() || !file.is_file() {
        return Ok((file, None));
    }

    let data = file.data(context)?;
    let head = data.head(sniff::HEAD)?;
    let codec = Codec::of(&head);
    let may_be_tar = codec != Codec::Stored || tar::matches(&head);
    if !may_be_tar || !starts_like_image(&data.head(PREVIEW_BYTES)?) {
        return Ok((file, None));
    }

    let mut image = None;
    if codec != Codec::Stored {
        image = Some(SavedContainerImage {
            path: file.path.clone(),
            form: Form::Compressed(data),
            codec,
        });
    } else if let Some(package) = file.open_as_saved(context)?
        && package.format() == PackageFormat::ContainerImage
    {
        image = Some(SavedContainerImage::listed(&Arc::new(package))?);
    }
    Ok((file, image))
}

fn open_pipe(context: &Context, path: &Path) -> Result<(FileRef, Option<SavedContainerImage>)> {
    let mut pipe = input::open_pipe(path)?;
    let mut preview = Vec::new();
    let read = pipe.by_ref().take(PREVIEW_BYTES).read_to_end(&mut preview);
    read.map_err(|error| spool::failure("read", error))?;

    let codec = Codec::of(&preview);
    let is_image = starts_like_image(&preview);
    let whole = io::Cursor::new(preview).chain(pipe);
    if !is_image {
        return Ok((
            FileRef::planned(path, input::save(context, path, whole)?),
            None,
        ));
    }
    let image = SavedContainerImage {
        path: path.into(),
        form: Form::Piped(Arc::new(Mutex::new(whole))),
        codec,
    };
    Ok((FileRef::on_disk(path), Some(image)))
}

impl SavedContainerImage {
    /// Returns the image whose saved files `package` lists.
    pub(in crate::edit) fn listed(package: &Arc<Package>) -> Result<Self> {
        let codec = Codec::of_file(&package.data)?;
        let form = if tar::matches(&codec.head(&package.data)?) {
            Form::ListedArchive(package.clone())
        } else {
            Form::ListedFiles(package.clone())
        };
        Ok(Self {
            path: package.path.clone(),
            form,
            codec,
        })
    }

    /// Returns whether it is a tar file.
    pub(in crate::edit) fn is_tar_file(&self) -> bool {
        !matches!(self.form, Form::ListedFiles(_))
    }

    /// Returns its saved files, where they can be read in any order.
    pub(super) fn package(&self) -> Option<&Arc<Package>> {
        match &self.form {
            Form::ListedArchive(package) | Form::ListedFiles(package) => Some(package),
            Form::Compressed(_) | Form::Piped(_) => None,
        }
    }

    /// Returns the bytes of the archive, unless it is a pipe.
    pub(in crate::edit) fn archive(&self) -> Option<&Region> {
        match &self.form {
            Form::ListedArchive(package) => Some(&package.data),
            Form::Compressed(data) => Some(data),
            Form::ListedFiles(_) | Form::Piped(_) => None,
        }
    }
}

/// Returns whether the first file in the archive that starts with `preview` is a container image's.
fn starts_like_image(preview: &[u8]) -> bool {
    let Ok(mut input) = Codec::of(preview).decoder(preview, 1) else {
        return false;
    };
    let mut input = input.by_ref().take(PREVIEW_BYTES);
    let mut reader = TarReader::of_stream(&mut input);
    while let Ok(Some(entry)) = reader.next_entry() {
        if entry.kind != EntryKind::File {
            continue;
        }
        if entry.name != Path::new(MANIFEST) && entry.name != Path::new(INDEX) {
            return is_name_in_image(&entry.name.to_string_lossy());
        }
        let mut text = Vec::new();
        let read = reader.take(entry.stored_size).read_to_end(&mut text);
        return read.is_ok() && documents::is_image_manifest(&text);
    }
    false
}

/// Returns whether Docker, containerd, skopeo or crane names a file of an image so.
fn is_name_in_image(name: &str) -> bool {
    let digits = match name.split('/').collect::<Vec<_>>()[..] {
        [OCI_LAYOUT] => return true,
        ["blobs", "sha256" | "sha512", digits] | [digits, "VERSION" | "json" | "layer.tar"] => {
            Some(digits)
        }
        [name] => name
            .strip_prefix("sha256:")
            .or(name.strip_suffix(".json"))
            .or(name.strip_suffix(".tar"))
            .or(name.strip_suffix(".tar.gz")),
        _ => None,
    };
    digits.is_some_and(|digits| {
        digits.len() >= DIGEST_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
