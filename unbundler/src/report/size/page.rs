//! The treemap: one page that needs nothing but itself.

use std::collections::HashMap;

use fatbundle_format::FilePath;
use fatbundle_format::gpu::Target;
use serde_json::{Value, json};

use super::breakdown::Breakdown;
use super::rows::Remainder;
use crate::kernels::names;

/// Every page has this near its start.
pub const PAGE_MARK: &str = "<title>Device code by size</title>";

/// Holds each name once, however many targets have that kernel.
#[derive(Default)]
struct NameTable {
    list: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl NameTable {
    fn number(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.into()).or_insert_with(|| {
            self.list.push(name.into());
            self.list.len() - 1
        })
    }
}

/// Returns one file as `page/treemap.js` describes it.
fn file(path: &FilePath, breakdown: &Breakdown, table: &mut NameTable) -> Value {
    let mut kernels = vec![Vec::new(); breakdown.targets.len()];
    for tiles in &breakdown.tiles {
        let template = table.number(&names::template(&tiles.demangled));
        let kernel = table.number(&tiles.demangled);
        for &(target, size) in &tiles.by_target {
            kernels[target].push(json!([template, kernel, size]));
        }
    }

    let mut targets = Vec::new();
    for (target, kernels) in breakdown.targets.iter().zip(kernels) {
        let mut name = Target::new(target.name.clone()).short();
        if name.is_empty() {
            name = target.name.to_string();
        }
        targets.push(json!({"name": name, "size": target.amount.stored, "kernels": kernels}));
    }
    let others = [
        (Remainder::Host.name(), breakdown.host),
        (Remainder::Padding.name(), breakdown.padding),
    ];
    json!({"name": path.to_string(), "targets": targets, "others": others})
}

/// Returns the page for `files`, which were measured for it.
pub fn page(title: &str, files: &[(&FilePath, &Breakdown)]) -> String {
    let mut table = NameTable::default();
    let mut all = Vec::new();
    for (path, breakdown) in files {
        all.push(file(path, breakdown, &mut table));
    }
    let rest = Remainder::NotPlaced.name();
    let data = json!({"title": title, "rest": rest, "files": all, "names": table.list});
    // Without `<`, nothing in the data can end its element.
    let data = data.to_string().replace('<', "\\u003c");

    let style = format!("<style>\n{}</style>", include_str!("page/treemap.css"));
    let script = include_str!("page/treemap.js");
    let script = format!("<script type=\"module\">\n{script}</script>");
    include_str!("page/treemap.html")
        .replacen("<style></style>", &style, 1)
        .replacen("<script></script>", &script, 1)
        .replacen("{data}", &data, 1)
}
