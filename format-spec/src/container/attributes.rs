//! What containers record about an image besides its target. Manifests store these, so their fields are a format.

use serde::{Deserialize, Serialize};

use crate::Name;

/// What one kind of container says about an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Attributes {
    /// It says nothing more.
    #[default]
    None,
    /// The image's entry in an offload binary.
    Offload(OffloadEntry),
    /// The record that registers the image with the SYCL runtime.
    Sycl(Box<Record>),
    /// The image's entry in a CUDA fatbin.
    Cuda {
        /// The entry's header as stored, since only some of its fields are known.
        #[serde(with = "hex")]
        header: Vec<u8>,
    },
    /// The name in a MIC image's record.
    Mic(Name),
    /// The image's row in the table of a kpack archive.
    Kpack(Box<KpackEntry>),
}

/// What a kpack archive says about one of its code objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KpackEntry {
    /// The host's name and the number of its module, such as `lib/libfft.so#0`.
    pub module: Name,
    /// The row as stored, in MessagePack, since a packer may add to it.
    #[serde(with = "hex")]
    pub row: Vec<u8>,
}

/// What an offload binary says about one of its entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OffloadEntry {
    /// LLVM's number for the form of the image.
    pub image_kind: u16,
    /// LLVM's number for the programming model.
    pub offload_kind: u16,
    /// The entry's flags as stored.
    pub flags: u32,
    /// Keys and values, in stored order.
    pub strings: Vec<(Name, Name)>,
}

/// An entry of an offload binary of version 2 that describes no image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MetadataEntry {
    /// The target ids of the images between the previous metadata entry and this one, by which it keeps its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<Name>,
    /// Its numbers, keys and values.
    #[serde(flatten)]
    pub entry: OffloadEntry,
    /// What it holds in place of an image, which is usually nothing.
    #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
    pub bytes: Vec<u8>,
}

/// All that the SYCL runtime is told about an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The version of the record's layout, from 1 to 3.
    pub version: u16,
    /// The runtime's number for the form of the image.
    pub format: u8,
    /// The options with which the runtime is to compile the image.
    pub compile_options: Name,
    /// The options with which the runtime is to link the image.
    pub link_options: Name,
    /// The bytes that a record before version 3 may carry beside the image.
    #[serde(with = "hex")]
    pub manifest: Vec<u8>,
    /// Whether entries have LLVM's 56-byte form.
    pub wide_entries: bool,
    /// The kernels that the image has.
    pub entries: Vec<KernelEntry>,
    /// What the compiler tells the runtime about those, such as which arguments it removed.
    pub property_sets: Vec<PropertySet>,
}

/// A row of a SYCL record's table of entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelEntry {
    /// The kernel's name.
    pub name: Name,
    /// The size of what it names, which is 0 for a kernel.
    pub size: u64,
    /// The row's flags as stored.
    pub flags: u32,
}

/// The properties of one category in a SYCL record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PropertySet {
    /// The category, such as `SYCL/device globals`.
    pub name: Name,
    /// Its properties, in stored order.
    pub properties: Vec<Property>,
}

/// A named integer, or named bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Property {
    /// Its name.
    pub name: Name,
    /// Its type: 1 for an integer, and 2 for bytes.
    #[serde(rename = "type")]
    pub kind: u32,
    /// The value where there are no bytes.
    pub integer: u64,
    /// The value of any other property.
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
}

impl Record {
    /// Returns the names of its entries.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.entries.iter().map(|entry| &entry.name)
    }

    /// Returns the names of the properties in the sets that are called `set`.
    pub fn property_names(&self, set: &str) -> impl Iterator<Item = &Name> {
        self.property_sets
            .iter()
            .filter(move |found| found.name == set)
            .flat_map(|found| &found.properties)
            .map(|property| &property.name)
    }
}
