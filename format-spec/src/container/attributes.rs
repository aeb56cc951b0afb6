//! What containers record about an image besides its target. Manifests store these, so their fields are a format.

use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Attributes {
    #[default]
    None,
    Offload(OffloadEntry),
    Sycl(Box<Record>),
    /// A fatbin entry's header as stored, since only some of its fields are known.
    Cuda {
        #[serde(with = "hex")]
        header: Vec<u8>,
    },
    /// The name in a MIC image's record.
    Mic(Name),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OffloadEntry {
    pub image_kind: u16,
    pub offload_kind: u16,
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

/// All that the runtime is told about an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub version: u16,
    pub format: u8,
    pub compile_options: Name,
    pub link_options: Name,
    #[serde(with = "hex")]
    pub manifest: Vec<u8>,
    /// Whether entries have LLVM's 56-byte form.
    pub wide_entries: bool,
    pub entries: Vec<KernelEntry>,
    pub property_sets: Vec<PropertySet>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelEntry {
    pub name: Name,
    pub size: u64,
    pub flags: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PropertySet {
    pub name: Name,
    pub properties: Vec<Property>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Property {
    pub name: Name,
    #[serde(rename = "type")]
    pub kind: u32,
    /// The value where there are no bytes.
    pub integer: u64,
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
}

impl Record {
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.entries.iter().map(|entry| &entry.name)
    }

    pub fn property_names(&self, set: &str) -> impl Iterator<Item = &Name> {
        self.property_sets
            .iter()
            .filter(move |found| found.name == set)
            .flat_map(|set| &set.properties)
            .map(|property| &property.name)
    }
}
