//! GPUs as people type them.

use fatbundle_format::gpu::nvidia::{self, Release};
use fatbundle_format::gpu::{Amd, Gpu, Nvidia, amd, intel};
use fatbundle_format::{Error, Name, Result};

use super::{GpuList, local};
use crate::Context;

/// Words of a product's name that do not change which chip it is.
const TRIMMINGS: &str = "nvidia geforce tesla amd radeon instinct intel data center gpu graphics ti super xt xtx gre laptop \
                         pcie sxm sxm2 sxm4 sxm5 nvl hbm3 hbm2 oam sff generation server workstation edition";
const LONGEST_NAME: usize = 8;

/// A GPU with its generation and products.
pub struct Known {
    pub gpu: Gpu,
    pub generation: &'static str,
    pub products: &'static str,
}

fn sm(version: u32) -> Gpu {
    Gpu::Nvidia(Nvidia {
        version,
        suffix: None,
    })
}

fn all() -> impl Iterator<Item = Known> {
    let nvidia = nvidia::CAPABILITIES
        .iter()
        .map(|row| (sm(row.version), row.generation, row.products));
    let amd = amd::PROCESSORS
        .iter()
        .filter(|row| !row.generation.is_empty());
    let amd = amd.map(|row| {
        (
            Gpu::Amd(Amd {
                processor: row.name.into(),
                sramecc: None,
                xnack: None,
            }),
            row.generation,
            row.products,
        )
    });
    let intel = intel::DEVICES
        .iter()
        .map(|row| (Gpu::Intel(row), row.generation, row.products));
    nvidia
        .chain(amd)
        .chain(intel)
        .map(|(gpu, generation, products)| Known {
            gpu,
            generation,
            products,
        })
}

pub fn describe(gpu: &Gpu) -> Option<Known> {
    let is_it = |known: &Known| match (&known.gpu, gpu) {
        (Gpu::Amd(known), Gpu::Amd(given)) => known.processor == given.processor,
        (known, given) => known == given,
    };
    all().find(is_it)
}

/// The GPUs that people still use, and any other that `is_named` in the code at hand.
pub fn usual(is_named: impl Fn(&Gpu) -> bool) -> Vec<Gpu> {
    let is_usual = |known: &Known| match &known.gpu {
        Gpu::Nvidia(Nvidia { version, .. }) => *version >= 60 && ![62, 72].contains(version),
        Gpu::Amd(_) => !known.generation.starts_with("GCN"),
        Gpu::Intel(device) => device.ip[0] >= 12,
    };
    all()
        .filter(|known| (is_usual(known) && !known.products.is_empty()) || is_named(&known.gpu))
        .map(|known| known.gpu)
        .collect()
}

/// `NVIDIA GeForce RTX-4090 Ti` is `rtx4090`.
fn product_key(text: &str) -> String {
    let text = text.to_lowercase();
    let is_trimming = |word: &&str| {
        TRIMMINGS.split(' ').any(|known| known == *word)
            || word
                .strip_suffix("gb")
                .is_some_and(|size| size.parse::<u32>().is_ok())
    };
    let key: String = text
        .split([' ', '-', '_'])
        .filter(|word| !is_trimming(word))
        .collect();
    ["ti", "xtx", "xt"]
        .iter()
        .find_map(|end| key.strip_suffix(end))
        .unwrap_or(&key)
        .into()
}

fn by_product(text: &str) -> Option<Gpu> {
    let key = product_key(text);
    let is_it = |product: &str| {
        let own = product_key(product);
        // People leave out the line's name, as in `4090` or `Orin`.
        own == key
            || (own.starts_with("rtxpro") && key.strip_suffix("blackwell") == Some(&own))
            || ["rtx", "gtx", "rx", "arc", "jetson", "pro"]
                .iter()
                .any(|line| own.strip_prefix(line) == Some(&key))
    };
    all()
        .find(|known| !key.is_empty() && known.products.split(", ").any(is_it))
        .map(|known| known.gpu)
}

/// What one word of an architecture list stands for, in the spellings of nvcc, CMake, PyTorch, ROCm and DPC++.
fn by_word(word: &str) -> Option<Vec<Gpu>> {
    let word = ["+ptx", "-real", "-virtual"]
        .iter()
        .fold(word, |word, end| word.strip_suffix(end).unwrap_or(word));
    let word = ["nvidia_gpu_", "amd_gpu_"]
        .iter()
        .fold(word, |word, start| word.strip_prefix(start).unwrap_or(word));
    let number = ["sm_", "sm-", "sm", "compute_", "cc"]
        .iter()
        .find_map(|start| word.strip_prefix(start))
        .unwrap_or(word);
    let version = match number.trim_end_matches(['a', 'f']).split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse(),
        _ => number.trim_end_matches(['a', 'f']).parse(),
    };
    if let Some(row) = version.ok().and_then(nvidia::capability) {
        return Some(vec![sm(row.version)]);
    }
    let mut fields = word.split(':');
    if let Some(row) = fields.next().and_then(amd::processor) {
        let features: Vec<&str> = fields.collect();
        let is_feature = |feature: &&str| {
            feature
                .strip_suffix(['+', '-'])
                .is_some_and(|name| ["xnack", "sramecc"].contains(&name))
        };
        let covered = amd::PROCESSORS.iter().filter(|other| {
            !other.generation.is_empty()
                && (other.name == row.name || other.generic == Some(row.name))
        });
        return features.iter().all(is_feature).then(|| {
            covered
                .filter_map(|row| Gpu::of_id(row.name, &features))
                .collect()
        });
    }
    let in_generation = |row: &&nvidia::Capability| match word {
        "all" => row.version >= 75,
        "all-major" => row.version == 75 || (row.version >= 80 && row.version.is_multiple_of(10)),
        _ => row.generation.eq_ignore_ascii_case(word) && !row.is_tegra && row.version >= 20,
    };
    let generation = nvidia::CAPABILITIES
        .iter()
        .filter(in_generation)
        .filter(|row| !row.products.is_empty());
    let gpus: Vec<Gpu> = generation
        .map(|row| sm(row.version))
        .chain(intel::device(word).map(Gpu::Intel))
        .collect();
    (!gpus.is_empty()).then_some(gpus)
}

fn unknown(text: &str) -> Error {
    let key = product_key(text);
    // Among equally near names, one that is a product is the likelier.
    let likeness = |known: &Known, name: &str| {
        strsim::jaro_winkler(&key, &product_key(name))
            + if known.products.is_empty() { 0.0 } else { 0.01 }
    };
    let mut near = Vec::new();
    for known in all() {
        let names = known
            .products
            .split_terminator(", ")
            .map(String::from)
            .chain([known.gpu.to_string()]);
        near.extend(names.map(|name| (likeness(&known, &name), name)));
    }
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let near: Vec<_> = near
        .into_iter()
        .take(4)
        .filter(|(likeness, _)| *likeness > 0.75)
        .map(|(_, name)| name)
        .collect();
    let hint = if near.is_empty() {
        "give a name such as sm_89, 8.9, h100, gfx90a, mi300x or pvc".into()
    } else {
        format!("did you mean {}?", near.join(", "))
    };
    Error::refused(format!("`{}` is no GPU that is known", Name::from(text))).hint(hint)
}

impl GpuList {
    /// Reads GPUs as people name them. A list may have commas, semicolons or spaces between names.
    pub fn parse(context: &Context, lists: &[impl AsRef<str>]) -> Result<Self> {
        let mut all = Self::default();
        for list in lists {
            for item in list.as_ref().split([',', ';', '\n']) {
                let item = item.to_lowercase().replace(['"', '\'', '\u{feff}'], "");
                let words: Vec<&str> = item.split_whitespace().collect();
                all.add_words(context, &words)?;
            }
        }
        if all.is_empty() && !lists.is_empty() {
            return Err(unknown(""));
        }
        Ok(all)
    }

    fn add_words(&mut self, context: &Context, mut words: &[&str]) -> Result<()> {
        while let [first, ..] = words {
            let (count, gpus) = match by_word(first) {
                Some(gpus) => (1, gpus),
                None if *first == "native" => (1, local::gpus(context)?),
                None => longest_product(words).ok_or_else(|| unknown(&words.join(" ")))?,
            };
            for gpu in gpus {
                self.add(gpu, asks_for_ptx(first));
            }
            words = &words[count..];
        }
        Ok(())
    }
}

/// PyTorch, CMake and nvcc each have their own way to say so.
fn asks_for_ptx(word: &str) -> bool {
    word.ends_with("+ptx") || word.ends_with("-virtual") || word.starts_with("compute_")
}

/// Returns the product that `words` start with, and how many words its name has.
fn longest_product(words: &[&str]) -> Option<(usize, Vec<Gpu>)> {
    let mut counts = (1..=words.len().min(LONGEST_NAME)).rev();
    counts.find_map(|count| Some((count, vec![by_product(&words[..count].join(" "))?])))
}

/// Returns every GPU that the tables know.
pub fn all_known() -> Vec<Gpu> {
    all().map(|known| known.gpu).collect()
}

/// Returns the name of `gpu` with two of its products, such as `sm_70 (V100, Titan V)`.
pub fn with_products(gpu: &Gpu) -> String {
    let products = describe(gpu).map_or("", |known| known.products);
    if products.is_empty() {
        return gpu.to_string();
    }
    let some: Vec<&str> = products.split(", ").take(2).collect();
    format!("{gpu} ({})", some.join(", "))
}

/// `12.4`, or a driver's own number such as `550.54.15` or `r550`.
pub fn parse_driver(text: &str) -> Result<Release> {
    let numbers = text
        .trim()
        .trim_start_matches(['r', 'R'])
        .split('.')
        .map(str::parse)
        .collect::<Result<Vec<u16>, _>>();
    match numbers.as_deref() {
        Ok([branch @ (100..), ..]) => Release::of_branch(*branch),
        Ok([major]) => Some(Release(*major, 0)),
        Ok([major, minor, ..]) => Some(Release(*major, *minor)),
        _ => None,
    }
    .ok_or_else(|| {
        Error::refused(format!("`{}` is no CUDA driver", Name::from(text)))
            .hint("give a version such as 12.4 or 550.54")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(lists: &[&str]) -> Result<Vec<Gpu>> {
        Ok(GpuList::parse(&Context::default(), lists)?.gpus)
    }

    fn names(list: &str) -> String {
        parse(&[list])
            .unwrap()
            .iter()
            .map(Gpu::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn one_gpu_has_many_names() {
        for name in [
            "sm_89",
            "SM_89",
            "8.9",
            "89",
            "RTX 4090",
            "rtx4090",
            "NVIDIA GeForce RTX 4070 Ti SUPER",
            "4090",
            "l40s",
            "Ada",
        ] {
            assert_eq!(names(name), "sm_89", "{name}");
        }
        assert_eq!(
            names("NVIDIA H100 80GB HBM3, A100-SXM4-40GB, MI300X, Arc A770, intel_gpu_pvc"),
            "sm_90 sm_80 gfx942 acm_g10 pvc"
        );
    }

    #[test]
    fn workstation_gpus_go_by_what_nvidia_smi_prints() {
        assert_eq!(
            names("NVIDIA RTX PRO 6000 Blackwell Server Edition"),
            "sm_120"
        );
        assert_eq!(
            names("NVIDIA RTX 4000 SFF Ada Generation, Quadro RTX 4000, NVIDIA RTX A4000"),
            "sm_89 sm_75 sm_86"
        );
        assert_eq!(names("NVIDIA T1000 8GB"), "sm_75");
        assert!(parse(&["RTX 4000"]).is_err());
    }

    #[test]
    fn the_lists_of_build_systems_can_be_pasted() {
        assert_eq!(
            names("7.5;8.0 8.6 9.0a 12.0+PTX"),
            "sm_75 sm_80 sm_86 sm_90 sm_120"
        );
        assert_eq!(
            names("75-real;90a-real;100f;90-virtual;"),
            "sm_75 sm_90 sm_100"
        );
        assert_eq!(
            names("gfx90a:xnack+;GFX1100 gfx942:xnack-:sramecc+"),
            "gfx90a:xnack+ gfx1100 gfx942:sramecc+:xnack-"
        );
        assert_eq!(
            names("h100 rtx 3090 pvc mi250x\r\n"),
            "sm_90 sm_86 pvc gfx90a"
        );
        assert_eq!(names("gfx12-generic"), "gfx1200 gfx1201");
    }

    #[test]
    fn an_unknown_name_gets_suggestions() {
        for (name, near) in [
            ("sm_98", "sm_89"),
            ("h1000", "H100"),
            ("gfx90b", "gfx90a"),
            ("gfx90a:xnak+", "gfx90a"),
            (" ", "sm_89"),
        ] {
            let message = parse(&[name]).unwrap_err().to_string();
            assert!(message.contains(near), "{message}");
        }
    }

    #[test]
    fn a_driver_goes_by_either_number() {
        let versions = ["12.4", "550.54.15", "R550", "552.22", "13"]
            .map(|text| parse_driver(text).unwrap().to_string());
        assert_eq!(versions, ["12.4", "12.4", "12.4", "12.4", "13.0"]);
        assert!(parse_driver("new").is_err());
    }
}
