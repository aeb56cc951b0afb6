//! The words in a product's name, and which of them tell its chip.

use fatbundle_format::gpu::Gpu;

/// Words that tell nothing.
const FILLERS: &[&str] = &["data", "center", "gpu", "graphics", "series"];

/// Words for a board, a form or a speed grade. Products that differ only in them have one chip.
const TRIMMINGS: &[&str] = &[
    "ac",
    "cnx",
    "design",
    "dgxs",
    "dual",
    "edition",
    "embedded",
    "fhhl",
    "generation",
    "grid",
    "hbm2",
    "hbm3",
    "hbm3e",
    "hf",
    "hgx",
    "laptop",
    "le",
    "lp",
    "ls",
    "maxq",
    "mig",
    "mobile",
    "mxgpu",
    "nvgpu",
    "nvl",
    "oam",
    "oem",
    "pcie",
    "server",
    "sff",
    "slot",
    "super",
    "sxm",
    "sxm2",
    "sxm3",
    "sxm4",
    "sxm5",
    "sxm6",
    "ti",
    "v2",
    "vf",
    "with",
    "workstation",
    "xt",
    "xtx",
    "3e",
];

/// The words for a line of products, which people leave out, as in `4090` or `Orin`.
const LINES: &[&str] = &[
    "agx", "ai", "arc", "gt", "gtx", "jetson", "pro", "quadro", "rtx", "rx",
];

/// The generations that are part of some names, and that people leave out too.
const GENERATIONS: &[&str] = &["ada", "blackwell"];

/// The units of a memory size, as in `80GB`, `80 GB` and `144G`.
const SIZE_UNITS: &[&str] = &["gib", "gb", "g"];

/// A maker of GPUs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Maker {
    Nvidia,
    Amd,
    Intel,
}

impl Maker {
    /// Returns the maker of `gpu`.
    pub(super) fn of(gpu: &Gpu) -> Self {
        match gpu {
            Gpu::Nvidia(_) => Self::Nvidia,
            Gpu::Amd(_) => Self::Amd,
            Gpu::Intel(_) => Self::Intel,
        }
    }

    /// Returns the maker whose name or brand is `word`, in lower case.
    pub(super) fn named(word: &str) -> Option<Self> {
        match word {
            "nvidia" | "geforce" | "tesla" => Some(Self::Nvidia),
            "amd" | "radeon" | "instinct" => Some(Self::Amd),
            "intel" => Some(Self::Intel),
            _ => None,
        }
    }
}

/// The name of a product, taken apart.
pub(super) struct Spelling {
    /// The makers whose brands it has.
    makers: Vec<Maker>,
    /// Its other words, without the fillers.
    words: Vec<String>,
}

impl Spelling {
    /// Takes `name` apart.
    pub(super) fn of(name: &str) -> Self {
        let mut spelling = Self {
            makers: Vec::new(),
            words: Vec::new(),
        };
        let name = name.to_lowercase().replace("max-q", "maxq");
        for compound in name.split_whitespace() {
            for word in without_profile(compound).split(['-', '_']) {
                spelling.push(word);
            }
        }
        spelling
    }

    fn push(&mut self, word: &str) {
        if let Some(maker) = Maker::named(word) {
            self.makers.push(maker);
        } else if SIZE_UNITS.contains(&word)
            && let [_, .., number] = &mut self.words[..]
            && is_number(number)
        {
            number.push_str(word);
        } else if !word.is_empty() && !FILLERS.contains(&word) {
            self.words.push(word.into());
        }
    }

    /// Returns whether none of its brands rules out `gpu`.
    pub(super) fn may_be(&self, gpu: &Gpu) -> bool {
        self.makers.iter().all(|maker| *maker == Maker::of(gpu))
    }

    /// Returns its words joined: `rtx4070tisuper` for `NVIDIA GeForce RTX 4070 Ti SUPER`.
    pub(super) fn whole(&self) -> String {
        self.words.concat()
    }

    /// Returns the words that tell the chip, joined: `rtx4070` for that name.
    pub(super) fn trimmed(&self) -> String {
        self.words_of_chip().concat()
    }

    fn words_of_chip(&self) -> Vec<&str> {
        let words = self.words.iter().map(String::as_str);
        words.filter(|word| !is_trimming(word)).collect()
    }

    /// Returns the shorter ways in which people write it: `4070tisuper` and `4070` for that name.
    pub(super) fn short_forms(&self) -> Vec<String> {
        let all_words: Vec<&str> = self.words.iter().map(String::as_str).collect();
        let mut without_generation = self.words_of_chip();
        without_generation.retain(|word| !GENERATIONS.contains(word));

        let mut forms = Vec::new();
        for words in [all_words, self.words_of_chip(), without_generation] {
            let lines = words.iter().take_while(|word| LINES.contains(word)).count();
            for start in 0..=lines {
                forms.push(words[start..].concat());
            }
        }
        forms
    }
}

/// Returns whether `word` is made of digits alone.
pub(super) fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_size(word: &str) -> bool {
    let mut numbers = SIZE_UNITS.iter().filter_map(|it| word.strip_suffix(it));
    numbers.any(is_number)
}

/// A slice of a GPU has two sizes, as in `1g.10gb`.
fn is_trimming(word: &str) -> bool {
    TRIMMINGS.contains(&word) || word.split('.').all(is_size)
}

/// A virtual GPU has its profile behind the product, as in `A10-24Q`.
fn without_profile(compound: &str) -> &str {
    if let Some((product, profile)) = compound.rsplit_once('-')
        && product.contains(|letter: char| letter.is_ascii_digit())
        && profile
            .strip_suffix(['a', 'b', 'c', 'q'])
            .is_some_and(is_number)
    {
        return product;
    }
    compound
}
