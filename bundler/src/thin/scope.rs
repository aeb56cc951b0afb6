//! Files that are used together, and so are judged together.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use fatbundle_format::gpu::{Gpu, Label};
use fatbundle_format::{Error, FilePath, Location, Name, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;

use super::facts::Facts;
use super::{Service, Thin};
use crate::edit::ContainerImageName;

/// The files that one container image shows, or all that lie in none.
#[derive(Default)]
pub(super) struct Scope {
    /// The container image, if it is one.
    pub image: Option<Arc<ContainerImageName>>,
    /// How its device code stands to the named GPUs.
    pub service: Service,
    /// The stores from which it loses files.
    pub losing_stores: HashSet<FilePath>,
    /// The labels of the files that stay in each store. A store may span layers.
    pub staying_in_stores: HashMap<FilePath, BTreeSet<Label>>,
    starting: BTreeSet<Gpu>,
    losing: BTreeSet<Gpu>,
}

impl Scope {
    /// Starts with no file of this `image`.
    pub(super) fn of(image: &Arc<ContainerImageName>) -> Self {
        Self {
            image: Some(image.clone()),
            ..Self::default()
        }
    }

    /// Takes the facts of one of its files.
    pub(super) fn add(&mut self, facts: &Facts) {
        self.service = self.service.max(facts.service());
        self.starting.extend(facts.starting.iter().cloned());
        self.losing.extend(facts.losing.iter().cloned());

        if let Some(removal) = &facts.removal {
            self.losing_stores.insert(removal.store.path.clone());
        } else if let Some((store, label)) = &facts.in_store {
            let staying = self.staying_in_stores.entry(store.clone()).or_default();
            staying.insert(label.clone());
        }
    }

    /// Fails where nothing in it runs on any of the GPUs, as one of them is likely mistyped.
    pub(super) fn require_served(&self, options: &Thin, input: &FilePath) -> Result<()> {
        if self.service != Service::OtherGpus || options.permissions.force {
            return Ok(());
        }
        let gpus = Name::list(&options.gpus.gpus);
        let cause = self.titled(format!("none of its device code runs on {gpus}"));
        let refusal = Error::refused(cause).hint("check the GPU's name, or give --force");
        Err(refusal.in_file(self.path(input)))
    }

    /// Refuses, unless forced, where a GPU can run what one file keeps, and loses code in another.
    pub(super) fn require_none_half_served(
        &self,
        options: &Thin,
        input: &FilePath,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let half_served = &self.starting & &self.losing;
        if half_served.is_empty() {
            return Ok(());
        }
        let message = self.titled(format!(
            "{} could run some files, but would lose the code of others",
            Name::list(half_served)
        ));
        let loss = codes::FORCED
            .says(message)
            .at(&Location::of(self.path(input)));
        options
            .permissions
            .allow(loss, "name the GPUs with --for", warnings)
    }

    fn path<'a>(&'a self, input: &'a FilePath) -> &'a FilePath {
        self.image.as_ref().map_or(input, |image| &image.path)
    }

    fn titled(&self, message: String) -> String {
        match self.image.as_ref().and_then(|image| image.title.as_deref()) {
            Some(title) => format!("{}: {message}", Name::from(title)),
            None => message,
        }
    }
}
