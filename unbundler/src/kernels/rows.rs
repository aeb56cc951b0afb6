//! The rows of one file.

use std::fmt;
use std::sync::Arc;

use fatbundle_format::kernels::{Argument, Figures, Wanted};
use fatbundle_format::{Error, ErrorKind, Image, Location, Name, Result};

use super::device_code::{self, DeviceCode};
use super::pattern::{Finder, Spelling};
use crate::model::{TargetPatterns, examine};
use crate::{Entry, Inventory, Selection};

/// The kernels of one file.
#[derive(Clone, Debug, Default)]
pub struct Kernels {
    /// The kernels, in the order of the file.
    pub rows: Vec<Kernel>,
    /// Why the kernels of some images are not among them. An image that is sound, but in a form
    /// that is not decoded, has an error of the kind [`ErrorKind::Unsupported`].
    pub unread: Vec<Error>,
}

/// One kernel, as compiled for one target.
#[derive(Clone)]
pub struct Kernel {
    spelling: Arc<Spelling>,
    origin: Arc<KernelOrigin>,
    figures: Figures,
    arguments: Option<Vec<Argument>>,
    is_hollow: bool,
}

/// What the kernels of one image share.
struct KernelOrigin {
    index: usize,
    /// The file or member whose host code the image serves.
    owner: Location,
    device: String,
    image: Image,
}

impl Kernels {
    /// Reads the kernels that match.
    ///
    /// A selection that matches none is an error of the kind [`ErrorKind::NoMatch`].
    pub fn of(inventory: &Inventory, selection: &Selection) -> Result<Self> {
        let entries = selection.by_place_and_target(inventory);
        let targets = TargetPatterns::new(&selection.targets);
        let finder = Finder::new(&selection.kernels);
        let by_entry = examine::some(&inventory.context, &entries, |entry| {
            Self::of_entry(entry, &targets, &finder)
        });

        let mut all = Self::default();
        for (entry, found) in entries.iter().zip(by_entry) {
            match found {
                Ok(Some(own)) => {
                    all.rows.extend(own.rows);
                    all.unread.extend(own.unread);
                }
                Ok(None) => {}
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

    /// Returns `None` where the image cannot hold a kernel that is looked for.
    fn of_entry(entry: Entry, targets: &TargetPatterns, finder: &Finder) -> Result<Option<Self>> {
        if !finder.may_be_in(entry.image())? {
            return Ok(None);
        }
        let mut all = Self::default();
        for code in device_code::read(entry.image(), targets, Wanted::default())? {
            all.add(entry, code, finder);
        }
        Ok(Some(all))
    }

    fn add(&mut self, entry: Entry, code: DeviceCode, finder: &Finder) {
        if code.is_undecoded() {
            let cause = format!(
                "image {} for {} is in a form whose kernels are not read",
                entry.index, code.image.target
            );
            let unread = Error::unsupported(cause).within(&entry.unit.location);
            self.unread.push(unread);
        }

        let origin = Arc::new(KernelOrigin {
            index: entry.index,
            owner: entry.owner.location.clone(),
            device: code.device,
            image: code.image,
        });
        for kernel in code.reading.kernels {
            let spelling = finder.spell(&kernel.name);
            if spelling.is_candidate() {
                self.rows.push(Kernel {
                    spelling,
                    origin: origin.clone(),
                    figures: kernel.figures,
                    arguments: kernel.arguments,
                    is_hollow: kernel.is_hollow,
                });
            }
        }
    }
}

impl Kernel {
    /// Returns its name as stored.
    pub fn name(&self) -> &Name {
        &self.spelling.name
    }

    /// Returns its name as its author wrote it, with control characters escaped.
    pub fn demangled(&self) -> &str {
        &self.spelling.demangled
    }

    /// Returns the id of its target, as stored.
    pub fn target(&self) -> &Name {
        &self.origin.image.target.id
    }

    /// Returns the shortest name of what it runs on, such as `sm_90`, `gfx90a:xnack+` or `spir64`.
    pub fn device(&self) -> &str {
        &self.origin.device
    }

    /// Returns the archive member that holds it.
    pub fn member(&self) -> Option<&Name> {
        self.origin.owner.member()
    }

    /// Returns that member as [`Selection::member`] tells it from others of the same name.
    pub fn member_selector(&self) -> Option<Name> {
        self.origin.owner.selector()
    }

    /// Returns the [`Entry::index`] of the image that holds it.
    pub fn index(&self) -> usize {
        self.origin.index
    }

    /// Returns the image that holds it. Where that entry is a container again, this is the image
    /// inside.
    pub fn image(&self) -> &Image {
        &self.origin.image
    }

    /// Returns whether its code is a trap, as `thin --used` leaves it.
    pub fn is_hollow(&self) -> bool {
        self.is_hollow
    }

    /// Returns what it costs.
    pub fn figures(&self) -> Figures {
        self.figures
    }

    /// Returns the arguments that its author declared, where the image describes them.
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
