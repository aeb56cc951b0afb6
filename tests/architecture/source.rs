//! Reads the modules of a crate, as far as the rules need them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Item, Lit, UseTree};

/// A path, such as `crate::io::text`, as a list of its names.
pub type Segments = Vec<String>;

/// Returns the text of a file, by its path from the root of the repository.
type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What one module defines, imports and mentions.
#[derive(Default)]
pub struct SourceModule {
    /// The file that it stands in.
    pub file: String,
    /// The position of the module that declares it.
    pub parent: usize,
    /// The position of each module that it declares.
    pub children: BTreeMap<String, usize>,
    /// The names of its own items.
    pub defined: BTreeSet<String>,
    /// Each name that a `use` brings in, with its path. One in a function counts for the module.
    pub imported: Vec<(String, Segments)>,
    /// The path before each `::*`.
    pub globs: Vec<Segments>,
    /// The paths in its code and in its private `use`s.
    pub mentioned: BTreeSet<Segments>,
    /// Its string literals of all kinds.
    pub literals: Vec<Literal>,
    /// The line of each of its statics.
    pub statics: Vec<usize>,
    /// The folder in which the files of its children lie.
    folder: String,
}

/// A string in the source.
pub struct Literal {
    /// Its value.
    pub text: String,
    /// The line on which it starts.
    pub line: usize,
}

/// The source of one crate, without the code under `#[cfg(test)]`.
pub struct Crate {
    /// The modules, the root first.
    pub modules: Vec<SourceModule>,
}

impl Crate {
    /// Reads the crate of this repository that starts in the file `root`.
    pub fn of_repository(root: &str) -> Self {
        Self::read(root, &|file| {
            fs::read_to_string(xtask::repository().join(file)).ok()
        })
    }

    /// Reads a crate from these paths and texts, the root first.
    pub fn of_files(files: &[(&str, &str)]) -> Self {
        let (root, _) = files[0];
        Self::read(root, &|wanted| {
            let (_, text) = files.iter().find(|(file, _)| *file == wanted)?;
            Some(text.to_string())
        })
    }

    fn read(root: &str, read_file: ReadFile) -> Self {
        let module = SourceModule {
            file: root.into(),
            folder: Path::new(root).parent().unwrap().display().to_string(),
            ..SourceModule::default()
        };
        let mut reader = Reader {
            read_file,
            modules: vec![module],
            current: 0,
        };
        reader.read_text(&read_file(root).unwrap());
        Self {
            modules: reader.modules,
        }
    }
}

struct Reader<'a> {
    read_file: ReadFile<'a>,
    modules: Vec<SourceModule>,
    /// The position of the module that is being read.
    current: usize,
}

impl Reader<'_> {
    fn module(&mut self) -> &mut SourceModule {
        &mut self.modules[self.current]
    }

    fn read_text(&mut self, text: &str) {
        match syn::parse_file(text) {
            Ok(parsed) => self.visit_file(&parsed),
            Err(error) => panic!("{}: {error}", self.module().file),
        }
    }

    /// Reads the current module from its own file.
    fn read_own_file(&mut self) {
        let folder = self.module().folder.clone();
        for file in [format!("{folder}.rs"), format!("{folder}/mod.rs")] {
            if let Some(text) = (self.read_file)(&file) {
                self.module().file = file;
                return self.read_text(&text);
            }
        }
        panic!("the module {folder} has no file");
    }

    /// Reads the part of a `use` that follows `path`.
    fn read_use(&mut self, tree: &UseTree, mut path: Segments, is_private: bool) {
        let (original, name) = match tree {
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
            UseTree::Glob(_) => return self.module().globs.push(path),
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.read_use(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.read_use(item, path.clone(), is_private);
                }
                return;
            }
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

    /// The arguments of macros and attributes have no syntax tree, so paths and literals are picked
    /// from their tokens.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        // These are the punctuation marks since the last other token.
        let mut marks = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => {
                    marks.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(word) if marks == "::" && !path.is_empty() => {
                    path.push(word.to_string());
                }
                TokenTree::Ident(word) => {
                    self.module().mentioned.insert(std::mem::take(&mut path));
                    // A field or a method starts no path.
                    if marks != "." {
                        path.push(word.to_string());
                    }
                }
                TokenTree::Group(group) => {
                    let is_doc = marks == "#" && group.stream().to_string().starts_with("doc");
                    if !is_doc {
                        self.read_tokens(group.stream());
                    }
                }
                TokenTree::Literal(literal) => self.visit_lit(&Lit::new(literal)),
            }
            marks.clear();
        }
        self.module().mentioned.insert(path);
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &Item) {
        if is_for_tests(item) {
            return;
        }
        if let Some(name) = name_of(item) {
            self.module().defined.insert(name.to_string());
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        if !is_for_tests(item) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let parent = self.current;
        let child = self.modules.len();
        let module = SourceModule {
            file: self.module().file.clone(),
            folder: format!("{}/{}", self.module().folder, item.ident),
            parent,
            ..SourceModule::default()
        };
        self.module().children.insert(item.ident.to_string(), child);
        self.modules.push(module);

        self.current = child;
        match &item.content {
            Some((_, items)) => {
                for item in items {
                    self.visit_item(item);
                }
            }
            None => self.read_own_file(),
        }
        self.current = parent;
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_private = matches!(item.vis, syn::Visibility::Inherited);
        self.read_use(&item.tree, Segments::new(), is_private);
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        self.module().statics.push(item.ident.span().start().line);
        visit::visit_item_static(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|step| step.ident.to_string());
        self.module().mentioned.insert(names.collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = &call.path.segments.last().unwrap().ident;
        if name == "thread_local" || name == "lazy_static" {
            self.module().statics.push(name.span().start().line);
        }
        self.visit_path(&call.path);
        self.read_tokens(call.tokens.clone());
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if !attribute.path().is_ident("doc") {
            self.read_tokens(attribute.meta.to_token_stream());
        }
    }

    fn visit_lit(&mut self, literal: &Lit) {
        let text = match literal {
            Lit::Str(text) => text.value(),
            Lit::ByteStr(bytes) => String::from_utf8_lossy(&bytes.value()).into(),
            Lit::CStr(text) => text.value().to_string_lossy().into(),
            _ => return,
        };
        let line = literal.span().start().line;
        self.module().literals.push(Literal { text, line });
    }
}

fn name_of(item: &Item) -> Option<&Ident> {
    match item {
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
    }
}

fn is_for_tests(item: &impl ToTokens) -> bool {
    let attributes = leading_attributes.parse2(item.to_token_stream()).unwrap();
    attributes.iter().any(|attribute| {
        let text = attribute.meta.to_token_stream().to_string();
        let text = text.replace(' ', "");
        text == "cfg(test)" || text.starts_with("cfg(all(test,")
    })
}

/// `syn` has no common way to the attributes of every kind of item, so they are parsed again.
fn leading_attributes(input: ParseStream) -> syn::Result<Vec<Attribute>> {
    let attributes = Attribute::parse_outer(input)?;
    input.parse::<TokenStream>()?;
    Ok(attributes)
}
