//! The treemap: one page that needs nothing but itself.

use std::collections::HashMap;

use fatbundle_format::FilePath;
use fatbundle_format::gpu::Target;
use serde_json::json;

use super::breakdown::Breakdown;
use super::rows::Remainder;
use crate::kernels::names;

/// Every page has this near its start.
pub const PAGE_MARK: &str = "<title>Device code by size</title>";

/// The modules of the page's script, each after those that it imports.
const SCRIPTS: [&str; 6] = [
    include_str!("page/wording.js"),
    include_str!("page/labels.js"),
    include_str!("page/tree.js"),
    include_str!("page/map.js"),
    include_str!("page/address.js"),
    include_str!("page/view.js"),
];

/// This stands where a piece has no target or no kernel.
const NONE: i64 = -1;

/// The data of a page, as `page/tree.js` describes it.
#[derive(Default)]
pub struct Treemap {
    /// Each name once, however many pieces have it.
    names: Vec<String>,
    numbers: HashMap<String, i64>,
    /// The short name of each target, by the number of its id.
    short_targets: HashMap<i64, String>,
    /// Five numbers for each piece: its file, target, template, kernel and size.
    pieces: Vec<i64>,
    unread: Vec<String>,
}

impl Treemap {
    /// Adds a file that was measured for the page.
    pub fn add_file(&mut self, path: &FilePath, breakdown: &Breakdown) {
        let file = self.number(&path.to_string());
        let mut targets = Vec::new();
        let mut not_placed = Vec::new();
        for (target, &unread) in breakdown.targets.iter().zip(&breakdown.without_kernels) {
            let id = self.number(&target.name.to_string());
            let short = Target::new(target.name.clone()).short();
            self.short_targets.insert(id, printable(short));
            self.add_remainder(file, id, Remainder::NotRead, unread);
            targets.push(id);
            not_placed.push(target.amount.stored.saturating_sub(unread));
        }

        for tiles in &breakdown.tiles {
            let template = self.number(&names::template(&tiles.demangled));
            let kernel = self.number(&tiles.demangled);
            for &(position, size) in &tiles.by_target {
                let piece = [file, targets[position], template, kernel, size as i64];
                self.pieces.extend(piece);
                not_placed[position] = not_placed[position].saturating_sub(size);
            }
        }

        for (target, size) in targets.into_iter().zip(not_placed) {
            self.add_remainder(file, target, Remainder::NotPlaced, size);
        }
        let host = breakdown.host - breakdown.unread_host;
        self.add_remainder(file, NONE, Remainder::Host, host);
        self.add_remainder(file, NONE, Remainder::NotRead, breakdown.unread_host);
        self.add_remainder(file, NONE, Remainder::Padding, breakdown.padding);
    }

    /// Adds a file that counts as a whole in the row `remainder`.
    pub fn add_other_file(&mut self, path: &FilePath, size: u64, remainder: Remainder) {
        let file = self.number(&path.to_string());
        self.add_remainder(file, NONE, remainder, size);
    }

    /// Adds a line that says what was not read, and why.
    pub fn add_unread(&mut self, line: String) {
        self.unread.push(printable(line));
    }

    fn add_remainder(&mut self, file: i64, target: i64, remainder: Remainder, size: u64) {
        if size > 0 {
            let name = self.number(remainder.name());
            self.pieces.extend([file, target, name, NONE, size as i64]);
        }
    }

    fn number(&mut self, name: &str) -> i64 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let number = self.names.len() as i64;
        self.names.push(name.into());
        self.numbers.insert(name.into(), number);
        number
    }

    /// Returns the page.
    pub fn into_html(mut self, title: &str) -> String {
        let mut remainders = Vec::new();
        for remainder in Remainder::ON_PAGE {
            remainders.push(json!({
                "name": self.number(remainder.name()),
                "meaning": remainder.meaning(),
                "holdsFiles": matches!(remainder, Remainder::WithoutDeviceCode | Remainder::Copies),
                "isUnread": remainder == Remainder::NotRead,
            }));
        }
        let mut targets: Vec<(i64, String)> = self.short_targets.into_iter().collect();
        targets.sort();

        let head = json!({
            "title": title,
            "names": self.names,
            "targets": targets,
            "remainders": remainders,
            "unread": self.unread,
        });
        // Without `<`, nothing in the data can end its element.
        let head = head.to_string().replace('<', "\\u003c");
        let data = format!("[{head},{:?}]", self.pieces);

        let style = format!("<style>\n{}</style>", include_str!("page/treemap.css"));
        include_str!("page/treemap.html")
            .replacen("<style></style>", &style, 1)
            .replacen("<script></script>", &script(), 1)
            .replacen("{data}", &data, 1)
    }
}

fn printable(text: String) -> String {
    fatbundle_format::Name::from(text).to_string()
}

/// Joins the modules into one, in which they need not import each other.
fn script() -> String {
    let mut script = String::from("<script type=\"module\">\n");
    for line in SCRIPTS.iter().flat_map(|module| module.lines()) {
        if !line.starts_with("import ") {
            script += line;
            script.push('\n');
        }
    }
    script + "</script>"
}
