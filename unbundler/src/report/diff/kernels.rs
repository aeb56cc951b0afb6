//! Compares each kernel's own code and figures.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use fatbundle_format::kernels::{Figures, Wanted};
use fatbundle_format::{Kind, Name, Result};

use super::change::{Change, CodeChange, KernelBuild, KernelChange, OldAndNew};
use crate::kernels::device_code::{self, DeviceCode};
use crate::kernels::spirv_text::SpirvText;
use crate::model::{TargetPatterns, examine};
use crate::{Context, Entry, digest, wording};

/// The stored name of a kernel in an unnamed namespace has this in it.
const UNNAMED_NAMESPACE: &str = "_GLOBAL__N_";

/// Returns what stays the same in a kernel's name from build to build.
pub(super) fn lasting_name(stored: &Name) -> Name {
    if stored.contains(UNNAMED_NAMESPACE) {
        return wording::demangle(stored).into();
    }
    stored.clone()
}

/// What makes two builds of a kernel differ.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Traits {
    figures: Figures,
    digest: u128,
    arguments: u64,
    /// Whether the digest is of the kernel's own code, and not of its whole image.
    is_certain: bool,
}

/// What a kernel is paired by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KernelKey {
    device: String,
    lasting_name: Name,
}

/// The builds of one kernel in one release. Several images may each hold one.
type Builds = BTreeMap<Traits, KernelBuild>;

/// The kernels of some images.
#[derive(Default)]
struct KernelSet {
    kernels: BTreeMap<KernelKey, Builds>,
    has_undecoded: bool,
}

/// The kernels that differ among some images.
pub(super) struct KernelChanges {
    /// The kernels, with the largest changes first.
    pub kernels: Vec<KernelChange>,
    /// Whether one of the images is in a form whose kernels are not read.
    pub has_undecoded: bool,
}

/// Compares kernels by their code.
pub(super) struct KernelComparer<'a> {
    /// What the work runs in.
    pub context: &'a Context,
    /// The targets to compare inside an image that is a container again.
    pub targets: &'a TargetPatterns,
    /// The lasting names of the only kernels to compare, if some were asked for.
    pub selected: Option<&'a HashSet<Name>>,
}

impl KernelComparer<'_> {
    /// Compares the kernels in the `images` of one target that only one release has.
    ///
    /// `is_in_both` tells the kernels of the images that both have.
    pub fn compare(
        &self,
        images: &OldAndNew<Vec<Entry>>,
        is_in_both: impl Fn(&Name) -> bool,
    ) -> Result<KernelChanges> {
        let sets = images.try_map(|entries| self.read_all(entries))?;
        let mut keys: BTreeSet<&KernelKey> = sets.old.kernels.keys().collect();
        keys.extend(sets.new.kernels.keys());

        let mut kernels = Vec::new();
        for key in keys {
            let Some(kernel) = difference(key, sets.map(|set| set.kernels.get(key))) else {
                continue;
            };
            // One more or one less copy of a kernel is no new or lost kernel.
            if kernel.change == Change::Changed || !is_in_both(&kernel.name) {
                kernels.push(kernel);
            }
        }
        kernels.sort_by_key(|kernel| Reverse(kernel.weight()));
        Ok(KernelChanges {
            kernels,
            has_undecoded: sets.old.has_undecoded || sets.new.has_undecoded,
        })
    }

    fn read_all(&self, entries: &[Entry]) -> Result<KernelSet> {
        let mut all = KernelSet::default();
        for own in examine::each(self.context, entries, |entry| self.read(entry)) {
            let own = own?;
            all.has_undecoded |= own.has_undecoded;
            for (key, builds) in own.kernels {
                all.kernels.entry(key).or_default().extend(builds);
            }
        }
        Ok(all)
    }

    fn read(&self, entry: Entry) -> Result<KernelSet> {
        // The image of a selected kernel is kept, so it must not be held in memory.
        let image = match self.selected {
            Some(_) => entry.image().clone(),
            None => examine::at_hand(entry.image())?,
        };
        let wanted = Wanted {
            digests: true,
            ..Wanted::default()
        };

        let mut set = KernelSet::default();
        for code in device_code::read(&image, self.targets, wanted)? {
            set.has_undecoded |= code.is_undecoded();
            self.add_kernels(&code, &mut set)?;
        }
        Ok(set)
    }

    fn add_kernels(&self, code: &DeviceCode, set: &mut KernelSet) -> Result<()> {
        let mut spirv = None;
        let mut image_digest = 0;
        if code.kind == Kind::Spirv {
            spirv = Some(SpirvText::of(&code.image.data)?);
        } else if code.reading.kernels.iter().any(|it| it.digest.is_none()) {
            image_digest = digest::fingerprint(&code.image.data)?;
        }

        for kernel in &code.reading.kernels {
            let key = KernelKey {
                device: code.device.clone(),
                lasting_name: lasting_name(&kernel.name),
            };
            let image = match self.selected {
                Some(names) if !names.contains(&key.lasting_name) => continue,
                Some(_) => Some(Box::new(code.image.clone())),
                None => None,
            };
            let own_digest = match &spirv {
                Some(text) => Some(text.digest(&kernel.name)?),
                None => kernel.digest,
            };

            let mut traits = Traits {
                figures: kernel.figures,
                digest: own_digest.unwrap_or(image_digest),
                arguments: digest::hash(&kernel.arguments),
                is_certain: own_digest.is_some(),
            };
            // PTX grows with the numbers of its labels, which other kernels move.
            if code.kind == Kind::Ptx {
                traits.figures.size = None;
            }
            let build = KernelBuild {
                name: kernel.name.clone(),
                figures: kernel.figures,
                image,
            };
            set.kernels.entry(key).or_default().insert(traits, build);
        }
        Ok(())
    }
}

/// Returns how one kernel differs, if it does.
fn difference(key: &KernelKey, builds: OldAndNew<Option<&Builds>>) -> Option<KernelChange> {
    if let (Some(old), Some(new)) = (builds.old, builds.new)
        && old.keys().eq(new.keys())
    {
        return None;
    }
    let change = Change::of(&builds);
    let shown = OldAndNew {
        old: telling_build(builds.old, builds.new),
        new: telling_build(builds.new, builds.old),
    };

    let mut all_shown = shown.both().into_iter().flatten();
    let code = CodeChange {
        device: key.device.clone(),
        builds: shown.map(|side| side.map(|(_, build)| build.clone())),
        is_certain: change != Change::Changed || all_shown.all(|(traits, _)| traits.is_certain),
    };
    let (_, latest) = shown.new.or(shown.old)?;
    Some(KernelChange {
        name: latest.name.clone(),
        change,
        code: Some(Box::new(code)),
    })
}

/// Returns the largest of the `own` builds that the `other` release lacks, or else the largest.
fn telling_build<'a>(
    own: Option<&'a Builds>,
    other: Option<&Builds>,
) -> Option<(&'a Traits, &'a KernelBuild)> {
    let own = own?;
    let mut builds = own.iter();
    let unmatched = builds.rfind(|(traits, _)| other.is_none_or(|it| !it.contains_key(traits)));
    unmatched.or(own.last_key_value())
}
