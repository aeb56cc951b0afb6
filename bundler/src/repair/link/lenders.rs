//! The members of other libraries whose code a finished object holds, and how a link notices that
//! one has changed.
//!
//! A finished object stops the link when a symbol that it needs is gone. It may need one only of
//! such members as the host code needs anyway, or the libraries would no longer link in any order.
//! The others it watches: see `watchers`. A watch misses a library that the linker has passed, so
//! the program also checks those members at its start.

use std::collections::{BTreeMap, HashMap};

use fatbundle_format::Name;

use super::graph::{Group, Member};
use super::route::Route;

/// The members of other libraries whose code the finished object of one library holds.
pub(super) struct Lenders<'a> {
    /// Those that define what its host code needs, however indirectly, and that can be given a mark.
    pub needed: Vec<&'a Member<'a>>,
    /// The others that its kernels reach.
    pub watched: Vec<&'a Member<'a>>,
    /// All that can be given a mark, but for the needed ones. Their own kernels may be in the code too.
    pub checked: Vec<&'a Member<'a>>,
}

impl<'a> Lenders<'a> {
    /// Returns the lenders in `group` of the library at `position`.
    pub fn of(group: &Group<'a>, position: usize) -> Self {
        let mut needed = reached_by_host(group, position);
        // What `--with` names cannot be given a symbol.
        needed.retain(|_, member| member.library.is_some());

        let mut watched = reached_on_device(group, position);
        watched.retain(|at, member| member.library != Some(position) && !needed.contains_key(at));

        let mut checked = group.all();
        checked.retain(|member| member.library.is_some_and(|library| library != position));
        checked.retain(|member| !needed.contains_key(&member.position));
        // The copy of a CUDA member has its functions without that mark.
        if group.route == Route::Nvcc {
            checked.clear();
        }
        Self {
            checked,
            needed: needed.into_values().collect(),
            watched: watched.into_values().collect(),
        }
    }
}

/// Members, by their positions in the graph.
type Members<'a> = BTreeMap<usize, &'a Member<'a>>;

fn reached_by_host<'a>(group: &Group<'a>, position: usize) -> Members<'a> {
    let mut pending = Vec::new();
    let mut definers: HashMap<&Name, &Member> = HashMap::new();
    for member in group.all() {
        if member.library == Some(position) {
            pending.push(member);
            continue;
        }
        for symbol in &member.unit.host().strong_exports {
            definers.entry(symbol).or_insert(member);
        }
    }

    let mut reached = Members::new();
    while let Some(member) = pending.pop() {
        for symbol in &member.unit.host().imports {
            if let Some(&definer) = definers.get(symbol)
                && reached.insert(definer.position, definer).is_none()
            {
                pending.push(definer);
            }
        }
    }
    reached
}

fn reached_on_device<'a>(group: &Group<'a>, position: usize) -> Members<'a> {
    let all: Members = group
        .all()
        .into_iter()
        .map(|it| (it.position, it))
        .collect();
    // Beside a CUDA device link lie copies of all its members, whose host code may be called too.
    if group.route == Route::Nvcc {
        return all;
    }

    let mut pending = group.all();
    pending.retain(|member| member.library == Some(position));
    let mut reached = Members::new();
    while let Some(member) = pending.pop() {
        for used in member.uses.iter().filter_map(|at| all.get(at)) {
            if reached.insert(used.position, used).is_none() {
                pending.push(used);
            }
        }
    }
    reached
}
