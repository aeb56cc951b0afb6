//! Finds the GPU of a product by its name.

use fatbundle_format::gpu::{Gpu, amd};
use fatbundle_format::{Error, Name, Result};

use super::known;
use super::spelling::{Spelling, is_number};

/// `cargo xtask products` writes this. A line has a GPU, a colon, and products with commas between.
const FROM_PCI_IDS: &str = include_str!("products.txt");

/// A number with fewer digits than this is too easily a driver or an architecture.
const SHORTEST_MODEL_NUMBER: usize = 4;

/// So many names are suggested for an unknown one, if they are at least so like it.
const MOST_SUGGESTIONS: usize = 4;
const LEAST_LIKENESS: f64 = 0.75;

/// A product, with the keys by which it is found.
struct Product {
    name: &'static str,
    gpu: Gpu,
    /// Whether it is in our own tables, which overrule the PCI list's relabelled cards.
    is_our_own: bool,
    whole: String,
    trimmed: String,
    short_forms: Vec<String>,
}

impl Product {
    fn new(name: &'static str, gpu: &Gpu, is_our_own: bool) -> Self {
        let spelling = Spelling::of(name);
        let mut short_forms = spelling.short_forms();
        short_forms.retain(|form| !may_be_something_else(form));
        Self {
            name,
            gpu: gpu.clone(),
            is_our_own,
            whole: spelling.whole(),
            trimmed: spelling.trimmed(),
            short_forms,
        }
    }
}

/// `580` is also a driver, and `1030` one of AMD's processors.
fn may_be_something_else(form: &str) -> bool {
    is_number(form)
        && (form.len() < SHORTEST_MODEL_NUMBER || amd::processor(&format!("gfx{form}")).is_some())
}

/// How closely a name fits a product. The closest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    WholeAndOurOwn,
    Whole,
    Trimmed,
    Short,
    ShortAndTrimmed,
}

/// All products that are known.
pub(super) struct Products {
    all: Vec<Product>,
}

impl Products {
    /// Reads the tables.
    pub(super) fn new() -> Self {
        let mut all = Vec::new();
        for known in known::all() {
            for name in known.products.split_terminator(", ") {
                all.push(Product::new(name, &known.gpu, true));
            }
        }
        for line in FROM_PCI_IDS.lines().filter(|line| !line.starts_with('#')) {
            if let Some((gpu, names)) = line.split_once(": ")
                && let Some(gpu) = Gpu::of_id(gpu, &[])
            {
                all.extend(names.split(", ").map(|it| Product::new(it, &gpu, false)));
            }
        }
        Self { all }
    }

    /// Returns the GPU of the product `name`. Fails where products with different chips have it.
    pub(super) fn find(&self, name: &str) -> Result<Option<Gpu>> {
        let mut fitting = self.closest_to(&Spelling::of(name));
        fitting.sort_by_key(|product| &product.gpu);
        fitting.dedup_by_key(|product| &product.gpu);
        match fitting[..] {
            [] => Ok(None),
            [product] => Ok(Some(product.gpu.clone())),
            _ => Err(ambiguous(name, &fitting)),
        }
    }

    fn closest_to(&self, spelling: &Spelling) -> Vec<&Product> {
        let whole = spelling.whole();
        let trimmed = spelling.trimmed();
        if trimmed.is_empty() {
            return Vec::new();
        }

        let mut fitting = Vec::new();
        for product in self.all.iter().filter(|it| spelling.may_be(&it.gpu)) {
            let fit = if product.whole == whole && product.is_our_own {
                Fit::WholeAndOurOwn
            } else if product.whole == whole {
                Fit::Whole
            } else if product.trimmed == trimmed {
                Fit::Trimmed
            } else if product.short_forms.contains(&whole) {
                Fit::Short
            } else if product.short_forms.contains(&trimmed) {
                Fit::ShortAndTrimmed
            } else {
                continue;
            };
            fitting.push((fit, product));
        }

        let closest = fitting.iter().map(|(fit, _)| *fit).min();
        fitting.retain(|(fit, _)| Some(*fit) == closest);
        fitting.into_iter().map(|(_, product)| product).collect()
    }

    /// Returns the refusal of a name that is neither a product nor an architecture.
    pub(super) fn unknown(&self, name: &str) -> Error {
        let suggestions = self.suggestions(&Spelling::of(name).trimmed());
        let hint = if suggestions.is_empty() {
            "give a name such as sm_89, 8.9, h100, gfx90a, mi300x or pvc".into()
        } else {
            format!("did you mean {}?", suggestions.join(", "))
        };
        Error::refused(format!("`{}` is no GPU that is known", Name::from(name))).hint(hint)
    }

    fn suggestions(&self, key: &str) -> Vec<String> {
        // Among equally near names, the earlier one is suggested: a product, or a GPU that has some.
        let mut names: Vec<String> = self.all.iter().map(|it| it.name.into()).collect();
        names.extend(self.all.iter().map(|product| product.gpu.to_string()));
        names.extend(known::all_known().iter().map(Gpu::to_string));

        let mut near: Vec<(f64, String)> = Vec::new();
        let mut seen = Vec::new();
        for name in names {
            let own_key = Spelling::of(&name).trimmed();
            let likeness = strsim::jaro_winkler(key, &own_key);
            if likeness > LEAST_LIKENESS && !seen.contains(&own_key) {
                seen.push(own_key);
                near.push((likeness, name));
            }
        }
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        near.truncate(MOST_SUGGESTIONS);
        near.into_iter().map(|(_, name)| name).collect()
    }
}

fn ambiguous(name: &str, products: &[&Product]) -> Error {
    let choices = products
        .iter()
        .map(|it| format!("{} ({})", it.gpu, it.name));
    let cause = format!(
        "`{}` is the name of several GPUs: {}",
        Name::from(name),
        Name::list(choices)
    );
    Error::refused(cause).hint("name the architecture that you mean")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_product_in_the_tables_is_taken_for_one_with_another_chip() {
        let products = Products::new();
        assert!(products.all.len() > 500);
        for product in &products.all {
            let mut namesakes = products.all.iter().filter(|it| it.whole == product.whole);
            match products.find(product.name) {
                Ok(Some(gpu)) if gpu == product.gpu => {}
                Ok(None) => panic!("{} is not found", product.name),
                _ => assert!(
                    namesakes.any(|it| it.gpu != product.gpu),
                    "{}",
                    product.name
                ),
            }
        }
    }
}
