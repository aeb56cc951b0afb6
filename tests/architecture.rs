//! Rules on the shape of the source that the compiler does not check. Code under `#[cfg(test)]` is exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, Lit, UseTree};

const LIBRARIES: [&str; 3] = [
    "format-spec/src/lib.rs",
    "unbundler/src/lib.rs",
    "bundler/src/lib.rs",
];
const COMMAND: &str = "src/main.rs";

/// Each spelling of a programming model, and the module of its runtime.
const MODELS: [(&str, &str); 7] = [
    ("sycl", "sycl"),
    ("openmp", "openmp"),
    ("cuda", "cuda"),
    ("hip", "hip"),
    ("hipv4", "hip"),
    ("mic", "mic"),
    ("gfx", "gfx"),
];

type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    file: String,
    /// Where the files of its children lie.
    folder: String,
    parent: usize,
    children: BTreeMap<String, usize>,
    defined: BTreeSet<String>,
    /// What each `use` names, and the paths before each `::*`. A `use` in a function counts for its whole module.
    imported: Vec<(String, Segments)>,
    globs: Vec<Segments>,
    /// The paths in its code and in its private `use`s.
    mentioned: BTreeSet<Segments>,
    /// Each with its line.
    literals: Vec<(String, usize)>,
    statics: Vec<usize>,
}

/// The modules of one crate, the root first.
struct Crate(Vec<Module>);

struct Reader<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    modules: Vec<Module>,
    current: usize,
}

fn is_for_tests(node: &impl ToTokens) -> bool {
    let attributes = |input: ParseStream| {
        Ok((
            Attribute::parse_outer(input)?,
            input.parse::<TokenStream>()?,
        )
            .0)
    };
    attributes
        .parse2(node.to_token_stream())
        .unwrap()
        .iter()
        .any(|attribute| {
            let text = attribute
                .meta
                .to_token_stream()
                .to_string()
                .replace(' ', "");
            text == "cfg(test)" || text.starts_with("cfg(all(test,")
        })
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        &mut self.modules[self.current]
    }

    fn file(&mut self, text: &str) {
        let parsed =
            syn::parse_file(text).unwrap_or_else(|error| panic!("{}: {error}", self.module().file));
        self.visit_file(&parsed);
    }

    fn import(&mut self, tree: &UseTree, mut path: Segments, is_private: bool) {
        let (original, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.import(tree, path.clone(), is_private));
            }
            UseTree::Glob(_) => return self.module().globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
        };
        let name = if name == "self" {
            path.last().unwrap().clone()
        } else {
            name.to_string()
        };
        path.push(original.to_string());
        if is_private {
            self.module().mentioned.insert(path.clone());
        }
        self.module().imported.push((name, path));
    }

    /// The arguments of macros and attributes have no syntax tree, so paths and literals are picked from their tokens.
    fn tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut before) = (Segments::new(), String::new());
        for token in tokens {
            match &token {
                TokenTree::Ident(word) if before == "::" && !path.is_empty() => {
                    path.push(word.to_string())
                }
                TokenTree::Ident(word) => {
                    self.module().mentioned.insert(std::mem::take(&mut path));
                    // A field or method starts no path.
                    path.extend((before != ".").then(|| word.to_string()));
                }
                TokenTree::Group(group)
                    if before == "#" && group.stream().to_string().starts_with("doc") => {}
                TokenTree::Group(group) => self.tokens(group.stream()),
                TokenTree::Literal(literal) => self.visit_lit(&Lit::new(literal.clone())),
                TokenTree::Punct(_) => {}
            }
            match token {
                TokenTree::Punct(mark) => before.push(mark.as_char()),
                _ => before.clear(),
            }
        }
        self.module().mentioned.insert(path);
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &Item) {
        if is_for_tests(item) {
            return;
        }
        let name = match item {
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Macro(item) => item.ident.as_ref(),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            Item::Union(item) => Some(&item.ident),
            _ => None,
        };
        self.module().defined.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        if !is_for_tests(item) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let (parent, child) = (self.current, self.modules.len());
        let (file, folder) = (
            self.module().file.clone(),
            format!("{}/{}", self.module().folder, item.ident),
        );
        self.module().children.insert(item.ident.to_string(), child);
        self.modules.push(Module {
            file,
            folder: folder.clone(),
            parent,
            ..Module::default()
        });
        self.current = child;
        if let Some((_, items)) = &item.content {
            items.iter().for_each(|item| self.visit_item(item));
        } else {
            let (text, file) = [format!("{folder}.rs"), format!("{folder}/mod.rs")]
                .into_iter()
                .find_map(|file| Some(((self.read)(&file)?, file)))
                .unwrap_or_else(|| panic!("the module {folder} has no file"));
            self.module().file = file;
            self.file(&text);
        }
        self.current = parent;
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(
            &item.tree,
            Segments::new(),
            matches!(item.vis, syn::Visibility::Inherited),
        );
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        self.module().statics.push(item.ident.span().start().line);
        visit::visit_item_static(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.module().mentioned.insert(
            path.segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect(),
        );
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = &call.path.segments.last().unwrap().ident;
        if name == "thread_local" || name == "lazy_static" {
            self.module().statics.push(name.span().start().line);
        }
        self.visit_path(&call.path);
        self.tokens(call.tokens.clone());
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if !attribute.path().is_ident("doc") {
            self.tokens(attribute.meta.to_token_stream());
        }
    }

    fn visit_lit(&mut self, literal: &Lit) {
        let text = match literal {
            Lit::Str(text) => text.value(),
            Lit::ByteStr(bytes) => String::from_utf8_lossy(&bytes.value()).into(),
            Lit::CStr(text) => text.value().to_string_lossy().into(),
            _ => return,
        };
        self.module()
            .literals
            .push((text, literal.span().start().line));
    }
}

impl Crate {
    fn read(root: &str, read: &dyn Fn(&str) -> Option<String>) -> Self {
        let folder = Path::new(root).parent().unwrap().display().to_string();
        let mut reader = Reader {
            read,
            modules: vec![Module {
                file: root.into(),
                folder,
                ..Module::default()
            }],
            current: 0,
        };
        reader.file(&read(root).unwrap());
        Self(reader.modules)
    }

    fn of_repository(root: &str) -> Self {
        Self::read(root, &|file| {
            fs::read_to_string(xtask::repository().join(file)).ok()
        })
    }

    /// The module that defines the item; none for locals, modules and other crates. `depth` ends circular globs.
    fn resolve(&self, at: usize, path: &[String], depth: usize) -> Option<usize> {
        let (first, rest) = path.split_first()?;
        let (module, deeper) = (&self.0[at], depth.checked_sub(1)?);
        let next = match first.as_str() {
            "crate" => Some(0),
            "self" => Some(at),
            "super" => Some(module.parent),
            // A function may have the name of a module, which is meant only where the path goes on.
            _ => module
                .children
                .get(first)
                .copied()
                .filter(|_| !rest.is_empty()),
        };
        if let Some(next) = next {
            return self.resolve(next, rest, depth);
        }
        if module.defined.contains(first)
            && (rest.is_empty() || first.starts_with(char::is_uppercase))
        {
            return Some(at);
        }
        let imports = module.imported.iter().filter(|(name, _)| name == first);
        let globs = module.globs.iter().filter(|source| source[0] != *first);
        imports
            .map(|(_, source)| [source, rest].concat())
            .chain(globs.map(|source| [source, path].concat()))
            .find_map(|path| self.resolve(at, &path, deeper))
    }

    /// For each file, the files that it imports and the paths by which it does.
    fn imports(&self) -> BTreeMap<&str, BTreeMap<&str, BTreeSet<String>>> {
        let mut imports = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for (at, module) in self.0.iter().enumerate() {
            for path in module.mentioned.iter().chain(&module.globs) {
                if let Some(home) = self.resolve(at, path, 8)
                    && self.0[home].file != module.file
                {
                    let paths = imports
                        .entry(&*module.file)
                        .or_default()
                        .entry(&*self.0[home].file)
                        .or_default();
                    paths.insert(path.join("::"));
                }
            }
        }
        imports
    }

    /// Each group of files that all reach each other, as the imports within it.
    fn circles(&self) -> Vec<Vec<String>> {
        let imports = self.imports();
        let reach = |from| {
            let (mut seen, mut open) = (BTreeSet::<&str>::new(), Vec::<&str>::from([from]));
            while let Some(file) = open.pop() {
                open.extend(
                    imports
                        .get(file)
                        .into_iter()
                        .flat_map(BTreeMap::keys)
                        .filter(|&&next| seen.insert(next)),
                );
            }
            seen
        };
        let groups: BTreeSet<BTreeSet<&str>> = imports
            .keys()
            .map(|&file| {
                reach(file)
                    .into_iter()
                    .filter(|other| reach(other).contains(file))
                    .collect()
            })
            .collect();
        let describe = |group: &BTreeSet<&str>| {
            let mut lines = Vec::new();
            for file in group {
                for (other, paths) in imports[file]
                    .iter()
                    .filter(|(other, _)| group.contains(*other))
                {
                    let paths: Vec<&str> = paths.iter().take(4).map(String::as_str).collect();
                    lines.push(format!("{file} -> {other} ({})", paths.join(", ")));
                }
            }
            lines
        };
        groups
            .iter()
            .filter(|group| !group.is_empty())
            .map(describe)
            .collect()
    }

    fn statics(&self) -> Vec<String> {
        self.0
            .iter()
            .flat_map(|module| {
                module
                    .statics
                    .iter()
                    .map(|line| format!("{}:{line}", module.file))
            })
            .collect()
    }

    fn stray_model_names(&self) -> Vec<String> {
        let is_stray = |file: &str, text: &str| {
            let (word, is_whole) = text
                .split_once('-')
                .map_or((text, true), |(word, _)| (word, false));
            let Some((_, runtime)) = MODELS.iter().find(|(name, _)| *name == word) else {
                return false;
            };
            let is_home = file.starts_with("format-spec/src/target/")
                || file == format!("unbundler/src/runtime/{runtime}.rs")
                || file.starts_with(&format!("unbundler/src/runtime/{runtime}/"));
            // `cuda-fatbin` is the name of a container, and no target id.
            let rest = &text[word.len()..];
            let is_id = rest == "-"
                || ["-{", "-spir", "-amdgcn", "-nvptx", "-x86"]
                    .iter()
                    .any(|arch| rest.starts_with(arch));
            !is_home && (is_whole || is_id)
        };
        let mut found = Vec::new();
        for Module { file, literals, .. } in &self.0 {
            let strays = literals.iter().filter(|(text, _)| is_stray(file, text));
            found.extend(strays.map(|(text, line)| format!("{file}:{line}: {text:?}")));
        }
        found
    }
}

fn every_crate() -> impl Iterator<Item = Crate> {
    LIBRARIES
        .into_iter()
        .chain([COMMAND])
        .map(Crate::of_repository)
}

#[test]
fn no_files_import_each_other() {
    let circles: Vec<String> = every_crate()
        .flat_map(|one| one.circles())
        .map(|lines| lines.join("\n"))
        .collect();
    assert!(
        circles.is_empty(),
        "these files import each other in circles:\n\n{}\n",
        circles.join("\n\n")
    );
}

#[test]
fn the_libraries_have_no_statics() {
    let found: Vec<String> = LIBRARIES
        .into_iter()
        .flat_map(|root| Crate::of_repository(root).statics())
        .collect();
    assert!(
        found.is_empty(),
        "state belongs in what the caller passes:\n{}\n",
        found.join("\n")
    );
}

#[test]
fn a_models_name_is_spelled_only_in_its_own_module() {
    let found: Vec<String> = every_crate()
        .flat_map(|one| one.stray_model_names())
        .collect();
    assert!(
        found.is_empty(),
        "these spell a programming model outside its module:\n{}\n",
        found.join("\n")
    );
}

/// A crate of these files, the root first.
fn fixture(files: &[(&str, &str)]) -> Crate {
    Crate::read(files[0].0, &|wanted| {
        files
            .iter()
            .find(|(file, _)| *file == wanted)
            .map(|(_, text)| (*text).into())
    })
}

#[test]
fn a_circle_is_found_by_every_kind_of_path_and_only_then() {
    let with_last = |text| {
        let files = [
            (
                "s/lib.rs",
                "mod a; mod b; pub use a::A as Renamed; pub use a::*;",
            ),
            (
                "s/a.rs",
                "use crate::b::B; pub struct A(B); pub fn make() {}",
            ),
            ("s/b/mod.rs", "mod c; pub struct B(c::C);"),
            ("s/b/c.rs", text),
        ];
        fixture(&files).circles()
    };
    assert_eq!(
        with_last("use crate::Renamed; pub struct C;"),
        [[
            "s/a.rs -> s/b/mod.rs (B, crate::b::B)",
            "s/b/c.rs -> s/a.rs (crate::Renamed)",
            "s/b/mod.rs -> s/b/c.rs (c::C)"
        ]]
    );
    for (text, circles) in [
        ("pub struct C(super::B);", 1),
        ("pub struct C(super::super::a::A);", 1),
        ("pub struct C(crate::A);", 1),
        ("pub struct C; use crate::a; fn f() { a::make() }", 1),
        (
            "pub struct C; use crate::a::{self as other}; fn f() { other::A::default() }",
            1,
        ),
        ("pub struct C; fn f() { vec![crate::a::make()]; }", 1),
        ("pub struct C; fn f() { use crate::a::make; }", 1),
        ("pub struct C(A); use crate::a::*;", 1),
        ("pub struct C(A); pub use crate::a::A;", 1),
        ("pub struct C; mod inner { use super::super::B; }", 1),
        ("pub struct C; pub use crate::a::A;", 0),
        ("pub struct C(std::a::A);", 0),
        (
            "pub struct C; #[cfg(test)] mod tests { use crate::a::A; }",
            0,
        ),
        ("/// [`crate::A`]\npub struct C;", 0),
    ] {
        assert_eq!(with_last(text).len(), circles, "{text}");
    }
}

#[test]
fn statics_are_found_wherever_they_stand() {
    let text = "static A: u8 = 0;\nfn f() { static B: u8 = 0; }\nthread_local!(static C: u8 = 0);\n\
                const D: &'static str = \"\"; #[cfg(test)] static E: u8 = 0;";
    assert_eq!(
        fixture(&[("s/lib.rs", text)]).statics(),
        ["s/lib.rs:1", "s/lib.rs:2", "s/lib.rs:3"]
    );
}

#[test]
fn a_models_name_is_found_in_every_kind_of_literal() {
    for (file, text, count) in [
        (
            "src/main.rs",
            r#"fn f() { ("sycl", b"hipv4", format!("openmp-{x}"), matches!(x, "mic")); }"#,
            4,
        ),
        (
            "src/main.rs",
            r#"enum E { #[serde(rename = "cuda")] A }"#,
            1,
        ),
        (
            "src/main.rs",
            "///sycl\nfn f() { (\"gfx90a\", \"-fsycl\", \"microsoft\"); }",
            0,
        ),
        ("format-spec/src/target/mod.rs", r#"fn f() { "sycl"; }"#, 0),
        (
            "unbundler/src/runtime/hip.rs",
            r#"fn f() { ("hip", "hipv4-", "cuda"); }"#,
            1,
        ),
        (
            "unbundler/src/finding/codes.rs",
            r#"fn f() { ("mic-image-missing", "mic"); }"#,
            1,
        ),
    ] {
        assert_eq!(
            fixture(&[(file, text)]).stray_model_names().len(),
            count,
            "{text}"
        );
    }
}
