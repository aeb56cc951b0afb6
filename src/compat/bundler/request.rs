//! What the bundler is asked to do.

use std::path::PathBuf;

use fatbundle_format::target::{Model, Target};
use fatbundle_format::{Error, Name, Result};

use crate::compat::dialect::Dialect;
use crate::compat::llvm_options::{Options, path};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    /// With what starts a comment.
    Text(&'static str),
    Binary,
    Object,
    Archive,
    ArchiveToObject,
    ArchiveToList,
}

pub struct Request {
    pub options: Options,
    pub file_type: FileType,
    pub targets: Vec<Name>,
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
}

pub fn require(condition: bool, rule: &str) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(Error::refused(rule).hint("see --help"))
    }
}

fn files(options: &Options, single: &'static str, plural: &'static str) -> Result<Vec<PathBuf>> {
    require(
        options.last(single).is_none() || options.last(plural).is_none(),
        &format!("-{single} and -{plural} cannot be used together"),
    )?;
    Ok(options
        .all(single)
        .chain(&options.list(plural))
        .map(path)
        .collect())
}

impl Request {
    pub fn new(options: Options) -> Result<Self> {
        require(
            options.positional.is_empty(),
            "files are given with -input and -output",
        )?;
        let file_type = match &*options
            .last("type")
            .ok_or_else(|| Error::refused("-type is missing").hint("see --help"))?
            .text()
        {
            "i" | "ii" | "cui" | "hipi" => FileType::Text("//"),
            "d" | "s" => FileType::Text("#"),
            "ll" => FileType::Text(";"),
            "bc" | "gch" | "ast" => FileType::Binary,
            "o" => FileType::Object,
            "a" => FileType::Archive,
            "ao" => FileType::ArchiveToObject,
            "aoo" => FileType::ArchiveToList,
            other => {
                return Err(
                    Error::refused(format!("`{}` is no file type", Name::from(other)))
                        .hint("see --help"),
                );
            }
        };
        let (inputs, outputs) = (
            files(&options, "input", "inputs")?,
            files(&options, "output", "outputs")?,
        );
        Ok(Self {
            targets: options.list("targets"),
            options,
            file_type,
            inputs,
            outputs,
        })
    }

    pub fn dialect(&self) -> Result<Dialect> {
        let has_own_option = ["base-temp-dir", "add-target-symbols-to-bundled-object"]
            .into_iter()
            .any(|option| self.options.last(option).is_some());
        let is_own = |target: Target| {
            [Model::Sycl, Model::Fpga].contains(&target.model)
                || target.parts().arch.starts_with("spir64")
        };
        let has_own_target = self.targets.iter().cloned().map(Target::new).any(is_own);
        Dialect::choose(has_own_option || has_own_target)
    }

    pub fn takes_archive(&self) -> bool {
        matches!(
            self.file_type,
            FileType::Archive | FileType::ArchiveToObject | FileType::ArchiveToList
        )
    }
}
