//! The treemap: one page that needs nothing but itself.

use std::collections::HashMap;

use fatbundle_format::gpu::Target;
use fatbundle_format::{FilePath, Name};
use serde_json::{Value, json};

use super::measure::Sizes;
use super::rows::{HOST, NOT_PLACED, PADDING};
use crate::kernels::names;

/// Each text once, however many targets have that kernel.
#[derive(Default)]
struct Names {
    list: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Names {
    fn number(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.into()).or_insert_with(|| {
            self.list.push(name.into());
            self.list.len() - 1
        })
    }
}

/// As `page/treemap.js` describes it.
fn file(path: &FilePath, sizes: &Sizes, names: &mut Names) -> Value {
    let mut kernels = vec![Vec::new(); sizes.targets.len()];
    for (name, tiles) in &sizes.tiles {
        let (template, kernel) = (names.number(&names::template(name)), names.number(name));
        tiles
            .iter()
            .for_each(|&(target, size)| kernels[target].push((template, kernel, size)));
    }
    let targets = sizes.targets.iter().zip(kernels).map(|(share, kernels)| {
        let short = Target::new(&*share.name).short();
        let name = Name::from(if short.is_empty() {
            &*share.name
        } else {
            &short
        });
        json!({"name": name.to_string(), "size": share.stored, "kernels": kernels})
    });
    let others = [(HOST, sizes.host), (PADDING, sizes.padding)];
    json!({"name": path.to_string(), "targets": Vec::from_iter(targets), "others": others})
}

/// `files` were measured with `tiles`.
pub fn page(title: &str, files: &[(&FilePath, &Sizes)]) -> String {
    let mut names = Names::default();
    let files = Vec::from_iter(
        files
            .iter()
            .map(|(path, sizes)| file(path, sizes, &mut names)),
    );
    let data = json!({"title": title, "rest": NOT_PLACED, "files": files, "names": names.list});
    // Without `<`, nothing in the data can end its element.
    let data = data.to_string().replace('<', "\\u003c");
    let (style, script) = (
        include_str!("page/treemap.css"),
        include_str!("page/treemap.js"),
    );
    include_str!("page/treemap.html")
        .replacen("<style></style>", &format!("<style>\n{style}</style>"), 1)
        .replacen(
            "<script></script>",
            &format!("<script type=\"module\">\n{script}</script>"),
            1,
        )
        .replacen("{data}", &data, 1)
}
