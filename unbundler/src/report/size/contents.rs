//! What lies in the images of a file, and how many of their bytes each thing takes.

use std::collections::{BTreeMap, HashMap, HashSet};

use fatbundle_format::kernels::{Reading, Wanted};
use fatbundle_format::{Error, ErrorKind, Name, Result};

use super::amount::Amount;
use crate::kernels::device_code::{self, DeviceCode};
use crate::model::{TargetPatterns, examine};
use crate::{Context, Entry, digest};

/// What lies in the images of one file.
#[derive(Default)]
pub(super) struct ImageContents<'a> {
    /// The kernels, by their stored names.
    pub kernels: BTreeMap<Name, KernelBytes<'a>>,
    /// The sections, summed by name.
    pub sections: HashMap<Name, Amount>,
    /// The sections that only debuggers and profilers need.
    pub debug: Amount,
    /// The images with the same bytes as an earlier one.
    pub duplicates: Amount,
    /// The images whose kernels are not known, by target.
    pub without_kernels: BTreeMap<&'a Name, Amount>,
    /// Those of them whose sections are not known either.
    pub without_sections: Amount,
    /// Why some images could not be parsed.
    pub faults: Vec<Error>,
    image_digests: HashSet<u128>,
    /// A hash of each kernel's name, target and size.
    kernel_copies: HashSet<u64>,
}

/// The bytes of one kernel, over all images of a file.
#[derive(Default)]
pub(super) struct KernelBytes<'a> {
    /// How many images hold it.
    pub images: usize,
    /// Its decompressed code in all of them, with what it shares with other kernels.
    pub code: u64,
    /// The bytes that serve it alone, by target.
    pub own: BTreeMap<&'a Name, Amount>,
    /// Those of its copies that have the same target and size as an earlier one.
    pub repeated: Amount,
    /// The index of the last image that was counted.
    last_image: Option<usize>,
}

/// What reading one image has yielded.
struct ReadImage {
    digest: u128,
    code: Result<Vec<ReadCode>>,
}

/// What is kept of a [`DeviceCode`], so that its bytes need not stay in memory.
struct ReadCode {
    device: String,
    size: u64,
    is_undecoded: bool,
    reading: Reading,
}

/// Turns decompressed bytes of one image into its share of the stored ones.
struct Scale {
    image: Amount,
    /// The decompressed bytes of all the code in the image, which may be compressed again.
    whole: u64,
}

impl Scale {
    fn of(&self, bytes: u64) -> Amount {
        self.image.share(bytes, self.whole)
    }
}

impl<'a> ImageContents<'a> {
    /// Reads the images. `amounts` has the bytes of each.
    pub fn read(context: &Context, entries: &[Entry<'a>], amounts: &[Amount]) -> Result<Self> {
        let mut contents = Self::default();
        let images = examine::each(context, entries, read_image);
        for ((&entry, &amount), image) in entries.iter().zip(amounts).zip(images) {
            contents.add_image(entry, amount, image?)?;
        }
        Ok(contents)
    }

    fn add_image(&mut self, entry: Entry<'a>, amount: Amount, image: ReadImage) -> Result<()> {
        if !self.image_digests.insert(image.digest) {
            self.duplicates.add(amount);
        }
        let all_code = match image.code {
            Ok(all_code) => all_code,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(fault) => {
                let fault = fault.context(format_args!("image {}", entry.index));
                self.faults.push(fault.within(&entry.unit.location));
                self.add_without_kernels(entry, amount);
                self.without_sections.add(amount);
                return Ok(());
            }
        };

        let code_size = all_code.iter().map(|code| code.size).sum();
        let scale = Scale {
            image: amount,
            whole: amount.decompressed.max(code_size),
        };
        for code in all_code {
            self.add_sections(&code, &scale);
            self.add_kernels(entry, code, &scale);
        }
        Ok(())
    }

    fn add_without_kernels(&mut self, entry: Entry<'a>, amount: Amount) {
        let target = &entry.target().id;
        self.without_kernels.entry(target).or_default().add(amount);
    }

    fn add_sections(&mut self, code: &ReadCode, scale: &Scale) {
        if code.is_undecoded && code.reading.sections.is_empty() {
            self.without_sections.add(scale.of(code.size));
        }
        for section in &code.reading.sections {
            if section.size == 0 {
                continue;
            }
            let amount = scale.of(section.size);
            if section.is_debug {
                self.debug.add(amount);
            }
            let name = section.name.clone();
            self.sections.entry(name).or_default().add(amount);
        }
    }

    fn add_kernels(&mut self, entry: Entry<'a>, code: ReadCode, scale: &Scale) {
        if code.is_undecoded {
            self.add_without_kernels(entry, scale.of(code.size));
        }

        let target = &entry.target().id;
        let mut bytes_left = code.size;
        for kernel in code.reading.kernels {
            // Symbols may overlap, or claim any size.
            let own_bytes = kernel.own_bytes.min(bytes_left);
            bytes_left -= own_bytes;
            let own = scale.of(own_bytes);
            let size = kernel.figures.size.unwrap_or(0);
            let copy = digest::hash(&(&kernel.name, target, &code.device, size));

            let sum = self.kernels.entry(kernel.name).or_default();
            sum.own.entry(target).or_default().add(own);
            if sum.last_image != Some(entry.index) {
                sum.last_image = Some(entry.index);
                sum.images += 1;
                sum.code = sum.code.saturating_add(size);
            }
            if !self.kernel_copies.insert(copy) {
                sum.repeated.add(own);
            }
        }
    }
}

fn read_image(entry: Entry) -> Result<ReadImage> {
    let image = examine::at_hand(entry.image())?;
    let wanted = Wanted {
        sections: true,
        ..Wanted::default()
    };
    let code = device_code::read(&image, &TargetPatterns::default(), wanted);
    Ok(ReadImage {
        digest: digest::fingerprint(&image.data)?,
        code: code.map(|all| all.into_iter().map(ReadCode::from).collect()),
    })
}

impl From<DeviceCode> for ReadCode {
    fn from(mut code: DeviceCode) -> Self {
        for kernel in &mut code.reading.kernels {
            kernel.arguments = None;
        }
        Self {
            size: code.image.data.len(),
            is_undecoded: code.is_undecoded(),
            device: code.device,
            reading: code.reading,
        }
    }
}
