//! Writes the table of GPU products from `pci.ids`, the list of the PCI ID Project.
//!
//! That list has lines such as `2684  AD102 [GeForce RTX 4090]`. The chip tells the architecture.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xtask::repository;

const TABLE: &str = "unbundler/src/gpus/names/products.txt";

/// The PCI vendors whose devices are read. The list does not tell Intel's chips apart.
const NVIDIA: &str = "10de";
const AMD: &str = "1002";

/// How the names of chips start, with the architecture of each. The first that fits counts.
#[rustfmt::skip]
const CHIPS: &[(&str, &str)] = &[
    ("GK10", "sm_30"), ("GK110", "sm_35"), ("GK180", "sm_35"), ("GK208", "sm_35"), ("GK210", "sm_37"),
    ("GM10", "sm_50"), ("GM20", "sm_52"),
    ("GP100", "sm_60"), ("GP10", "sm_61"),
    ("GV100", "sm_70"), ("TU1", "sm_75"),
    ("GA100", "sm_80"), ("GA10B", "sm_87"), ("GA10", "sm_86"), ("AD10", "sm_89"),
    ("GH100", "sm_90"),
    ("GB10B", "sm_110"), ("GB10", "sm_100"), ("GB11", "sm_103"), ("GB20B", "sm_121"), ("GB20", "sm_120"),
    ("Ellesmere", "gfx803"), ("Baffin", "gfx803"), ("Lexa", "gfx803"), ("Fiji", "gfx803"), ("Polaris 20", "gfx803"),
    ("Vega 10", "gfx900"), ("Vega 12", "gfx904"), ("Vega 20", "gfx906"),
    ("Arcturus", "gfx908"), ("Aldebaran", "gfx90a"),
    ("Navi 10", "gfx1010"), ("Navi 12", "gfx1011"), ("Navi 14", "gfx1012"),
    ("Navi 21", "gfx1030"), ("Navi 22", "gfx1031"), ("Navi 23", "gfx1032"), ("Navi 24", "gfx1034"),
    ("Navi 31", "gfx1100"), ("Navi 32", "gfx1101"), ("Navi 33", "gfx1102"),
    ("Navi 44", "gfx1200"), ("Navi 48", "gfx1201"),
    ("Aqua Vanjaram [Instinct MI30", "gfx942"), ("Aqua Vanjaram [Instinct MI32", "gfx942"),
];

/// Names with these words are those of samples and of other functions on the card.
const NO_PRODUCTS: &[&str] = &[
    "Audio",
    "Dev ID",
    "DevID",
    "Device",
    "Engineering",
    "FAKE",
    "Generic",
    "Graphics",
    "INT",
    "NVSwitch",
    "SKU",
    "USM",
    "-ES",
    "-CS",
];

/// The brands that start a name. The table has them in the architecture.
const BRANDS: &[&str] = &[
    "AMD ",
    "GeForce ",
    "Geforce ",
    "Tesla ",
    "Radeon ",
    "Instinct ",
];

const LONGEST_LINE: usize = 120;

/// The table carries the licence of the list, as it is published without this file too.
const LICENCE: &str = include_str!("../../LICENSE-PCI-IDS");

/// Writes the table from the list at `path`.
pub fn write(path: &Path) -> Result<()> {
    let list = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    let version = list
        .lines()
        .find_map(|line| line.strip_prefix("#\tVersion: "));
    let version = version.context("this is no pci.ids, as it states no version")?;
    let products = products_by_architecture(&list);
    ensure!(!products.is_empty(), "the list has no GPUs");

    let mut table = format!("# `cargo xtask products` wrote this from pci.ids {version}.\n");
    for line in LICENCE.lines() {
        table += format!("# {line}").trim_end();
        table.push('\n');
    }
    for (architecture, names) in products {
        table += &lines(architecture, &names);
    }
    Ok(fs::write(repository().join(TABLE), table)?)
}

fn products_by_architecture(list: &str) -> BTreeMap<&'static str, BTreeSet<String>> {
    let mut products: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    let mut is_gpu_maker = false;
    for line in list.lines().filter(|line| !line.starts_with('#')) {
        // A vendor's line has no tab before it, a device's one, and a board's two.
        let Some(device) = line.strip_prefix('\t') else {
            is_gpu_maker = line.starts_with(NVIDIA) || line.starts_with(AMD);
            continue;
        };
        if is_gpu_maker
            && !device.starts_with('\t')
            && let Some((_id, description)) = device.split_once("  ")
            && let Some((_, architecture)) = CHIPS.iter().find(|it| description.starts_with(it.0))
            && !NO_PRODUCTS.iter().any(|word| description.contains(word))
            && let Some((_chip, names)) = description.split_once('[')
        {
            let mut names = expand(names.trim_end_matches(']'));
            // Without its brand, a name such as `Radeon 550` or `Radeon Pro` says nothing.
            names.retain(|name| name != "Pro" && name.parse::<u32>().is_err());
            products.entry(architecture).or_default().extend(names);
        }
    }
    products
}

fn has_digit(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_digit())
}

/// Returns each product in text such as `Radeon RX 7900 XT/7900 GRE / Pro W7900`.
fn expand(names: &str) -> Vec<String> {
    let mut products = Vec::new();
    let mut line_of_products = Vec::new();
    for name in names.split('/') {
        let mut name = name.trim();
        for brand in BRANDS {
            name = name.strip_prefix(brand).unwrap_or(name);
        }
        // A form or a size may follow a slash too, as in `RTX 4080 Max-Q / Mobile`.
        let is_size = name.trim_start_matches(char::is_numeric) == "GB";
        let is_form = !has_digit(name) || is_size || name.starts_with("Max-Q");
        if is_form && !products.is_empty() {
            continue;
        }

        let words: Vec<&str> = name.split_whitespace().collect();
        let before_number = words.iter().take_while(|word| !has_digit(word)).count();
        if before_number > 0 {
            line_of_products = words[..before_number].to_vec();
        }
        products.push(
            [&line_of_products, &words[before_number..]]
                .concat()
                .join(" "),
        );
    }
    products
}

/// Returns the lines of the table for one architecture.
fn lines(architecture: &str, names: &BTreeSet<String>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut() {
            Some(line) if line.len() + ", ".len() + name.len() <= LONGEST_LINE => {
                *line += &format!(", {name}");
            }
            _ => lines.push(format!("{architecture}: {name}")),
        }
    }
    lines.join("\n") + "\n"
}
