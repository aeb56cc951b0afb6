//! `pack --manifest`: rebuilds an object, archive or container from what `extract` wrote.
//!
//! `check` refuses what would lose code, and `build` puts the file together.

mod build;
mod check;

use std::path::Path;

use fatbundle_format::{Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::manifest::Manifest;
use fatbundle_unbundler::runtime::mic::companion_of;
use fatbundle_unbundler::{Context, Finding};

use crate::companion;
use crate::edit::{FileOutput, Permissions};
use crate::output::Inputs;

/// Writes the file that the manifest at `path` describes to `output`, and returns the warnings.
pub fn write(
    context: &Context,
    path: &Path,
    output: &Path,
    permissions: Permissions,
) -> Result<Vec<Finding>> {
    let mut manifest = Manifest::read(context, path)?;
    let mut files = FileOutput::new(context, &inputs_of(&manifest)?);
    let mut warnings = Vec::new();

    check::require_embedded_unchanged(&manifest)?;
    manifest.images.retain(|row| !row.embedded);
    let images = manifest.load_images()?;
    check::require_fitting(&manifest, &images, permissions, &mut warnings)?;

    if let Some(companion) = build::mic_companion(&manifest, &images, &mut warnings)? {
        companion::require_place(context, output, manifest.archive.is_some())?;
        files.outputs.stage(&companion_of(output), companion)?;
    }
    let content = build::file(&manifest, images, &mut warnings);
    let content = content.map_err(|error| error.in_file(&manifest.path))?;
    let content = check::against_old_output(&manifest, content, output, permissions)?;
    if manifest.partial {
        let source = Name::from(manifest.source.as_str());
        warnings.push(codes::CHECK_THE_INPUT.says(format!(
            "only a part of {source} was extracted, so the output holds only that part"
        )));
    }

    files.outputs.stage(output, content)?;
    files.commit(permissions, &mut warnings)?;
    Ok(warnings)
}

/// Returns the manifest and all files that it names, as inputs that no output may replace.
fn inputs_of(manifest: &Manifest) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    for path in manifest.files()? {
        inputs.add(&path);
    }
    Ok(inputs)
}
