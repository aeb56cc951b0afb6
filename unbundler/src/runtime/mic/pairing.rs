//! Which device half belongs to which host object. Nothing in either points at the other.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use fatbundle_format::Name;
use fatbundle_format::archive::{self, Member, base_name};
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;

use crate::io::system;

/// `x.o` gives `xMIC.o`, and `libx.a` gives `libxMIC.a`. The device side is Linux, whatever the host is.
pub fn companion_name(name: &[u8]) -> Name {
    let file_start = name.len() - base_name(name).len();
    let dot = memchr::memrchr(b'.', name)
        .filter(|&dot| dot > file_start)
        .unwrap_or(name.len());
    let extension = match &name[dot..] {
        windows if windows.eq_ignore_ascii_case(b".obj") => b".o",
        windows if windows.eq_ignore_ascii_case(b".lib") => b".a",
        other => other,
    };
    [&name[..dot], b"MIC", extension].concat().into()
}

pub fn companion_of(path: &Path) -> PathBuf {
    system::path_from_bytes(&companion_name(&Name::of_path(path)))
}

/// What was found for one host, as a position among the halves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    Own(usize),
    /// It has the right name, but not the host's entries.
    OtherBuild(usize),
    None,
}

impl Pairing {
    pub fn half(self) -> Option<usize> {
        if let Self::Own(half) | Self::OtherBuild(half) = self {
            Some(half)
        } else {
            None
        }
    }
}

fn entries(member: &Member) -> Vec<Name> {
    let tables = Object::parse(&member.data)
        .ok()
        .flatten()
        .and_then(|object| k1om::tables(&object).ok());
    tables.unwrap_or_default().entries
}

fn share_a_symbol(host: &Member, half: &Member) -> bool {
    let [own, theirs] = [host, half].map(|side| {
        archive::indexed_symbols(&side.data)
            .ok()
            .flatten()
            .unwrap_or_default()
    });
    theirs.is_empty() || theirs.iter().any(|symbol| own.contains(symbol))
}

/// A host gets the half with all of its entries, by its name first. One without entries, as version 13 writes them,
/// goes by the name, and among namesakes by a symbol that both define. No half is given out twice.
pub fn pair(hosts: &[Member], halves: &[Member]) -> Vec<Pairing> {
    const NAMESAKES_TRIED: usize = 64;
    let offered: Vec<Vec<Name>> = halves.iter().map(entries).collect();
    let (mut by_entry, mut by_name) = (
        HashMap::<&Name, VecDeque<usize>>::new(),
        HashMap::<Name, VecDeque<usize>>::new(),
    );
    for (position, half) in halves.iter().enumerate() {
        offered[position]
            .iter()
            .for_each(|entry| by_entry.entry(entry).or_default().push_back(position));
        by_name
            .entry(base_name(&half.name).into())
            .or_default()
            .push_back(position);
    }
    let name_for = |host: &Member| {
        let own = base_name(&host.name);
        Some(companion_name(own))
            .filter(|name| by_name.contains_key(name))
            .unwrap_or(own.into())
    };
    let names: Vec<Name> = hosts.iter().map(name_for).collect();
    let mut namesakes: HashMap<&Name, usize> = HashMap::new();
    names
        .iter()
        .for_each(|name| *namesakes.entry(name).or_default() += 1);

    let mut taken = vec![false; halves.len()];
    let mut take = |queue: Option<&mut VecDeque<usize>>, fits: &dyn Fn(usize) -> bool| {
        let queue = queue?;
        while queue.pop_front_if(|half| taken[*half]).is_some() {}
        let half = queue
            .iter()
            .copied()
            .take(NAMESAKES_TRIED)
            .find(|&half| !taken[half] && fits(half))?;
        taken[half] = true;
        Some(half)
    };
    let mut pairings = Vec::new();
    for (host, name) in hosts.iter().zip(&names) {
        let wanted = entries(host);
        let has_all = |half: usize| wanted.iter().all(|entry| offered[half].contains(entry));
        let is_its = |half: usize| {
            offered[half].is_empty()
                && (namesakes[name] == 1 || share_a_symbol(host, &halves[half]))
        };
        let own = match wanted.first() {
            Some(first) => take(by_name.get_mut(name), &has_all)
                .or_else(|| take(by_entry.get_mut(first), &has_all)),
            None => take(by_name.get_mut(name), &is_its),
        };
        pairings.push((own, !wanted.is_empty() || namesakes[name] == 1));
    }
    let settle = |((own, may_be_stale), name): ((Option<usize>, bool), &Name)| match own {
        Some(half) => Pairing::Own(half),
        None => take(by_name.get_mut(name).filter(|_| may_be_stale), &|_| true)
            .map_or(Pairing::None, Pairing::OtherBuild),
    };
    pairings.into_iter().zip(&names).map(settle).collect()
}
