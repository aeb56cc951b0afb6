//! The rows of one file.

use std::fmt;
use std::sync::Arc;

use fatbundle_format::kernels::{Argument, Figures, Wanted};
use fatbundle_format::{Error, ErrorKind, Image, Kind, Name, Result};

use super::parts::{self, Part};
use super::pattern::{Finder, Spelling};
use crate::tree::examine;
use crate::{Entry, Inventory, Selection};

/// The kernels of one file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kernels {
    /// In the order of the file.
    pub rows: Vec<Kernel>,
    /// Why the kernels of some images are not among them. Those that are sound, and in a form that is not decoded,
    /// have the kind [`ErrorKind::Unsupported`].
    pub unread: Vec<Error>,
}

/// One kernel, as compiled for one target.
#[derive(Clone)]
pub struct Kernel {
    spelling: Arc<Spelling>,
    origin: Arc<Origin>,
    figures: Figures,
    arguments: Option<Vec<Argument>>,
}

struct Origin {
    index: usize,
    member: Option<Name>,
    device: String,
    image: Image,
}

impl Kernels {
    /// The kernels that match. A selection that matches none is an error of the kind [`ErrorKind::NoMatch`].
    pub fn of(inventory: &Inventory, selection: &Selection) -> Result<Self> {
        let (entries, finder) = (
            selection.by_place_and_target(inventory),
            Finder::new(&selection.kernels),
        );
        let read = |entry: &Entry| {
            let parts = || parts::read(entry, &selection.targets, Wanted::default());
            finder
                .may_be_in(entry.image)?
                .then(|| parts().map(|parts| Self::of_parts(entry, parts, &finder)))
                .transpose()
        };
        let mut all = Self::default();
        for (entry, found) in entries
            .iter()
            .zip(examine::some(&inventory.context, &entries, read))
        {
            match found.map(Option::unwrap_or_default) {
                Ok(Self { rows, unread }) => _ = (all.rows.extend(rows), all.unread.extend(unread)),
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => all
                    .unread
                    .push(error.context(format_args!("image {}", entry.index))),
            }
        }
        let is_best = finder.best_among(&mut all.rows.iter().map(|kernel| &*kernel.spelling));
        all.rows.retain(|kernel| is_best(&kernel.spelling));
        if all.rows.is_empty() && all.unread.is_empty() && !selection.is_everything() {
            return Err(selection.nothing_matches(inventory));
        }
        Ok(all)
    }

    fn of_parts(entry: &Entry, parts: Vec<Part>, finder: &Finder) -> Self {
        let mut all = Self::default();
        for Part {
            image,
            kind,
            device,
            reading,
        } in parts
        {
            if reading.kernels.is_empty()
                && [Kind::Opaque, Kind::CudaLto].contains(&kind)
                && !image.data.is_empty()
            {
                let cause = format!(
                    "image {} for {} is in a form whose kernels are not read",
                    entry.index, image.target
                );
                all.unread
                    .push(Error::unsupported(cause).within(&entry.unit.location));
            }
            let origin = Arc::new(Origin {
                index: entry.index,
                member: entry.member().cloned(),
                device,
                image,
            });
            all.rows
                .extend(reading.kernels.into_iter().filter_map(|kernel| {
                    let spelling = Some(finder.spell(&kernel.name))
                        .filter(|spelling| spelling.is_candidate())?;
                    Some(Kernel {
                        spelling,
                        origin: origin.clone(),
                        figures: kernel.figures,
                        arguments: kernel.arguments,
                    })
                }));
        }
        all
    }
}

impl Kernel {
    /// Its name as stored.
    pub fn name(&self) -> &Name {
        &self.spelling.name
    }

    /// Its name as its author wrote it, with control characters escaped.
    pub fn demangled(&self) -> &str {
        &self.spelling.demangled
    }

    /// The id of its target, as stored.
    pub fn target(&self) -> &Name {
        self.origin.image.target()
    }

    /// The shortest name of what it runs on, such as `sm_90`, `gfx90a:xnack+` or `spir64`.
    pub fn device(&self) -> &str {
        &self.origin.device
    }

    /// The archive member that holds it.
    pub fn member(&self) -> Option<&Name> {
        self.origin.member.as_ref()
    }

    /// The [`Entry::index`] of the image that holds it.
    pub fn index(&self) -> usize {
        self.origin.index
    }

    /// The image that holds it. Where that entry is a container again, the image inside.
    pub fn image(&self) -> &Image {
        &self.origin.image
    }

    /// What it costs.
    pub fn figures(&self) -> Figures {
        self.figures
    }

    /// The arguments that its author declared, where the image describes them.
    pub fn arguments(&self) -> Option<&[Argument]> {
        self.arguments.as_deref()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel")
            .field(self.name())
            .field(self.target())
            .field(&self.figures)
            .finish()
    }
}
