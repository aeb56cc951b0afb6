//! Reads lists of GPUs.

use std::cell::OnceCell;

use fatbundle_format::Result;
use fatbundle_format::gpu::Gpu;

use super::products::Products;
use super::spelling::Maker;
use super::{architectures, pasted};
use crate::Context;
use crate::gpus::{GpuList, local};

/// The name of a product has at most so many words.
const LONGEST_NAME: usize = 10;

/// Signs that are no part of any name.
const TRADEMARKS: [&str; 4] = ["(r)", "(tm)", "®", "™"];

/// What stands between words, besides white space. A slash joins two products of one chip.
const PUNCTUATION: &str = "\"'`[](){}/\\";

/// Words that name no GPU. AMD's tools call the host's own processor `gfx000`.
const PASSED_OVER: [&str; 4] = ["gfx000", "-gencode", "--generate-code", "export"];

impl GpuList {
    /// Reads GPUs as people name them, and as tools print them.
    ///
    /// A list may have commas, semicolons, spaces or line breaks between its names.
    pub fn parse(context: &Context, lists: &[impl AsRef<str>]) -> Result<Self> {
        let mut parser = Parser {
            context,
            products: OnceCell::new(),
            list: Self::default(),
        };
        for text in lists {
            parser.add_text(text.as_ref())?;
        }

        if let Some(first) = lists.first()
            && parser.list.is_empty()
        {
            return Err(parser.products().unknown(first.as_ref().trim()));
        }
        Ok(parser.list)
    }
}

struct Parser<'a> {
    context: &'a Context,
    /// Most lists have only architectures, and need no products.
    products: OnceCell<Products>,
    list: GpuList,
}

impl Parser<'_> {
    fn products(&self) -> &Products {
        self.products.get_or_init(Products::new)
    }

    fn add_text(&mut self, text: &str) -> Result<()> {
        let mut text = text.to_lowercase().replace('\u{feff}', "");
        for trademark in TRADEMARKS {
            text = text.replace(trademark, "");
        }
        for names in pasted::names_in(&text) {
            for item in names.split([',', ';', '\n', '\r']) {
                self.add_item(item)?;
            }
        }
        Ok(())
    }

    fn add_item(&mut self, item: &str) -> Result<()> {
        let words = words_of(without_vague_product(item));
        let mut rest = &words[..];
        while !rest.is_empty() {
            let taken = self.add_first_name(rest)?;
            rest = &rest[taken..];
        }
        Ok(())
    }

    /// Adds the GPUs of the name that `words` start with. Returns how many words it has.
    fn add_first_name(&mut self, words: &[&str]) -> Result<usize> {
        if words[0] == "native" {
            self.add(local::gpus(self.context)?, false);
            return Ok(1);
        }

        for name in [words[0], &architectures::without_triple(words[0])] {
            let gpus = architectures::parse(name)?;
            if !gpus.is_empty() {
                self.add(gpus, architectures::asks_for_ptx(name));
                return Ok(1);
            }
        }

        for count in (1..=words.len().min(LONGEST_NAME)).rev() {
            if let Some(gpu) = self.products().find(&words[..count].join(" "))? {
                self.add(vec![gpu], false);
                return Ok(count);
            }
        }
        if is_maker_before_architecture(words) {
            return Ok(1);
        }
        Err(self.products().unknown(&words.join(" ")))
    }

    fn add(&mut self, gpus: Vec<Gpu>, asks_for_ptx: bool) {
        for gpu in gpus {
            self.list.add(gpu, asks_for_ptx);
        }
    }
}

/// Returns whether `words` start as `NVIDIA Ampere` or `AMD gfx90a` do.
fn is_maker_before_architecture(words: &[&str]) -> bool {
    let [first, second, ..] = words else {
        return false;
    };
    let gpus = architectures::parse(second).unwrap_or_default();
    gpus.first()
        .is_some_and(|gpu| Maker::named(first) == Some(Maker::of(gpu)))
}

/// In `AMD Radeon Graphics (gfx1151)`, only the processor tells the GPU.
fn without_vague_product(item: &str) -> &str {
    let vague = item.trim_start().strip_prefix("amd radeon graphics");
    match vague {
        Some(rest) if rest.trim_start().starts_with("(gfx") => rest,
        _ => item,
    }
}

/// Returns the words of `item` that name GPUs. Of an option or a variable, that is the value.
fn words_of(item: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for word in item.split(|letter: char| letter.is_whitespace() || PUNCTUATION.contains(letter)) {
        let (name, value) = word.rsplit_once('=').unwrap_or(("", word));
        // In nvcc's `-gencode arch=compute_80,code=sm_80`, only `code` says what is built.
        let is_source_of_code = name == "arch" || name.ends_with("=arch");
        if !value.is_empty() && !is_source_of_code && !PASSED_OVER.contains(&value) {
            words.push(value);
        }
    }
    words
}
