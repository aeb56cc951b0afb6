//! Where the result of each input goes, where a command takes several and has one `-o`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};

use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::{input, paths};

use super::wheel::{LocalVersion, WheelName};

/// The places of the results of some inputs.
pub struct Destinations {
    /// The output of each input, in their order.
    pub outputs: Vec<PathBuf>,
    /// The folder that was made for them. It goes again if it is still empty when this is dropped.
    new_folder: Option<PathBuf>,
}

impl Destinations {
    /// Works out the places, and makes the folder for them if need be.
    ///
    /// With several `inputs`, or where `output` is a folder and the input is not, each result keeps
    /// its name in `output`. The name of a wheel gains the `local_version`.
    pub fn prepare(
        inputs: &[PathBuf],
        output: &Path,
        local_version: Option<&LocalVersion>,
    ) -> Result<Self> {
        if let [input] = inputs
            && (input.is_dir() || !is_meant_as_folder(output, input))
        {
            require_fitting_version(output, local_version)?;
            return Ok(Self {
                outputs: vec![output.into()],
                new_folder: None,
            });
        }
        if output == Path::new("-") || (output.exists() && !output.is_dir()) {
            let refusal = Error::refused("the output of several inputs must be a folder");
            return Err(refusal.in_file(output));
        }

        let mut outputs = Vec::new();
        for input in inputs {
            outputs.push(output.join(name_of_result(input, local_version)?));
        }
        require_apart(inputs, &outputs)?;

        let mut new_folder = None;
        if !output.exists() {
            fs::create_dir(output).map_err(|it| Error::io("create", &it).in_file(output))?;
            new_folder = Some(output.into());
        }
        Ok(Self {
            outputs,
            new_folder,
        })
    }
}

impl Drop for Destinations {
    fn drop(&mut self) {
        if let Some(folder) = &self.new_folder {
            // This fails where a result lies in it.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// A pattern such as `dist/*.whl` may match one wheel, and no installer takes that under another ending.
pub(crate) fn is_meant_as_folder(output: &Path, input: &Path) -> bool {
    let has_slash = output.to_string_lossy().ends_with(path::is_separator);
    let is_new = output.symlink_metadata().is_err();
    let is_for_wheel = is_new && ends_in_whl(input) && !ends_in_whl(output);
    output != Path::new("-") && (has_slash || output.is_dir() || is_for_wheel)
}

fn ends_in_whl(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("whl"))
}

fn name_of_result(input: &Path, local_version: Option<&LocalVersion>) -> Result<OsString> {
    if input::is_pipe(input) {
        let refusal = Error::refused("a pipe has no name that its result could keep");
        return Err(refusal.hint("name a file as the output").in_file(input));
    }
    if let Some(label) = local_version
        && let Some(name) = WheelName::of_file(input)
    {
        return Ok(label.renamed(&name).to_string().into());
    }

    let mut named = input.to_owned();
    if input.file_name().is_none() {
        named = input.canonicalize().unwrap_or_default();
    } else if !input.exists()
        && let Some((_, inner)) = paths::package_splits(input).last()
    {
        named = inner;
    }
    match named.file_name() {
        Some(name) => Ok(name.into()),
        None => Err(Error::refused("it has no name that its result could keep").in_file(input)),
    }
}

/// Installers refuse a wheel whose name states another version than its metadata.
fn require_fitting_version(output: &Path, local_version: Option<&LocalVersion>) -> Result<()> {
    if let Some(label) = local_version
        && let Some(name) = WheelName::of_file(output)
        && label.renamed(&name) != name
    {
        let fitting = Name::from(label.renamed(&name).to_string());
        let refusal = Error::refused("a wheel's name must state its local version");
        let hint = format!("name a folder as the output, or {fitting}");
        return Err(refusal.hint(hint).in_file(output));
    }
    Ok(())
}

/// Fails where two results would have one name, or where one would replace another input.
fn require_apart(inputs: &[PathBuf], outputs: &[PathBuf]) -> Result<()> {
    let mut by_identity = HashMap::new();
    for input in inputs {
        by_identity.extend(paths::identity(input).map(|identity| (identity, input)));
    }

    // Some file systems take names that differ in letter case for one.
    let mut by_output = HashMap::new();
    for (input, output) in inputs.iter().zip(outputs) {
        let key = output.to_string_lossy().to_lowercase();
        if let Some(other) = by_output.insert(key, input) {
            let names = Name::list([Name::of_path(other), Name::of_path(input)]);
            let refusal = Error::refused(format!("two results would have this name: {names}"));
            return Err(refusal.hint("give each a run of its own").in_file(output));
        }
        if let Some(other) = paths::identity(output).and_then(|it| by_identity.get(&it))
            && !paths::same_file(input, output)
        {
            let cause = format!(
                "its result would replace the input {}",
                Name::of_path(other)
            );
            return Err(Error::refused(cause)
                .hint("name another folder")
                .in_file(input));
        }
    }
    Ok(())
}
