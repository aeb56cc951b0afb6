//! The value of the packager's `--image`.

use fatbundle_format::container::attributes::OffloadEntry;
use fatbundle_format::container::offload;
use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Name, Result};

use crate::compat::common::split_at_first;

/// An image to package, or what the images to extract must be like.
#[derive(Default)]
pub struct Description {
    /// Each key with its value, in the order given.
    pub pairs: Vec<(Name, Name)>,
}

impl Description {
    /// Reads `KEY=VALUE,...`. The values of a repeated key are joined with commas.
    pub fn parse(text: &Name) -> Self {
        let mut pairs: Vec<(Name, Name)> = Vec::new();
        for pair in text.split(|&byte| byte == b',') {
            let (key, value) = split_at_first(pair, b'=');
            let value = value.unwrap_or_default();
            match pairs.iter_mut().find(|(known, _)| known.as_bytes() == key) {
                Some((_, joined)) => *joined = [joined.as_bytes(), value].join(&b',').into(),
                None => pairs.push((key.into(), value.into())),
            }
        }
        Self { pairs }
    }

    /// Returns the value of `key`.
    pub fn get(&self, key: &str) -> Option<&Name> {
        let (_, value) = self.pairs.iter().find(|(known, _)| *known == key)?;
        Some(value)
    }

    /// Returns LLVM's number for the programming model that `kind=` names, if that is given.
    pub fn offload_kind(&self) -> Result<Option<u16>> {
        let Some(kind) = self.get("kind") else {
            return Ok(None);
        };
        let Some(number) = Model::of_prefix(&kind.text()).and_then(offload::offload_kind) else {
            let cause = format!("`{kind}` is no kind");
            return Err(Error::refused(cause).hint("use openmp, cuda, hip or sycl"));
        };
        Ok(Some(number))
    }

    /// Returns whether `entry` has all the values that are asked for.
    pub fn matches(&self, entry: &OffloadEntry) -> bool {
        self.pairs.iter().all(|(key, value)| match &*key.text() {
            "file" | "" => true,
            "kind" => *value == entry.model().name(),
            key => entry.get(key).cloned().unwrap_or_default() == *value,
        })
    }
}
