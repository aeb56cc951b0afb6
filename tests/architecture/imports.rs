//! Finds the files of a crate that import each other.

use std::collections::{BTreeMap, BTreeSet};

use crate::source::Crate;

/// A path is followed through at most this many `use`s, which ends circular globs.
const MOST_USES: usize = 8;

/// Of the paths by which one file imports another, so many are shown.
const PATHS_SHOWN: usize = 4;

/// The files that one file imports, each with the paths by which it does.
type Imported<'a> = BTreeMap<&'a str, BTreeSet<String>>;

/// What each file imports.
type Graph<'a> = BTreeMap<&'a str, Imported<'a>>;

/// Returns each group of files that all reach each other, as a line for each import within it.
pub fn circles(source: &Crate) -> Vec<Vec<String>> {
    let graph = graph(source);
    let mut reachable = BTreeMap::new();
    for &file in graph.keys() {
        reachable.insert(file, reachable_from(&graph, file));
    }

    let mut groups = BTreeSet::new();
    for (file, others) in &reachable {
        let mut group = others.clone();
        group.retain(|other| reachable.get(other).is_some_and(|back| back.contains(file)));
        if !group.is_empty() {
            groups.insert(group);
        }
    }
    groups.iter().map(|group| describe(&graph, group)).collect()
}

fn graph(source: &Crate) -> Graph<'_> {
    let mut graph = Graph::new();
    for (position, module) in source.modules.iter().enumerate() {
        for path in module.mentioned.iter().chain(&module.globs) {
            let Some(home) = resolve(source, position, path, MOST_USES) else {
                continue;
            };
            let other = &source.modules[home].file;
            if *other != module.file {
                let imported = graph.entry(&module.file).or_default();
                imported.entry(other).or_default().insert(path.join("::"));
            }
        }
    }
    graph
}

/// Returns the position of the module that defines what `path` names in the module at `position`.
/// Returns `None` for locals, modules, and the items of other crates.
fn resolve(source: &Crate, position: usize, path: &[String], uses_left: usize) -> Option<usize> {
    let (first, rest) = path.split_first()?;
    let module = &source.modules[position];
    if uses_left == 0 {
        return None;
    }

    let next_module = match first.as_str() {
        "crate" => Some(0),
        "self" => Some(position),
        "super" => Some(module.parent),
        // A function may have the name of a module, which is meant only where the path goes on.
        _ if rest.is_empty() => None,
        _ => module.children.get(first).copied(),
    };
    if let Some(next) = next_module {
        return resolve(source, next, rest, uses_left);
    }

    // Only behind the name of a type can a path go on.
    if module.defined.contains(first) && (rest.is_empty() || first.starts_with(char::is_uppercase))
    {
        return Some(position);
    }

    let mut candidates = Vec::new();
    for (name, origin) in &module.imported {
        if name == first {
            candidates.push([origin, rest].concat());
        }
    }
    for origin in &module.globs {
        if origin[0] != *first {
            candidates.push([origin, path].concat());
        }
    }
    candidates
        .iter()
        .find_map(|candidate| resolve(source, position, candidate, uses_left - 1))
}

/// Returns the files that `start` imports, directly or not. It is among them only in a circle.
fn reachable_from<'a>(graph: &Graph<'a>, start: &'a str) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(file) = pending.pop() {
        let Some(imported) = graph.get(file) else {
            continue;
        };
        for &other in imported.keys() {
            if reached.insert(other) {
                pending.push(other);
            }
        }
    }
    reached
}

fn describe(graph: &Graph, group: &BTreeSet<&str>) -> Vec<String> {
    let mut lines = Vec::new();
    for file in group {
        for (other, paths) in &graph[file] {
            if group.contains(other) {
                let shown: Vec<String> = paths.iter().take(PATHS_SHOWN).cloned().collect();
                lines.push(format!("{file} -> {other} ({})", shown.join(", ")));
            }
        }
    }
    lines
}
