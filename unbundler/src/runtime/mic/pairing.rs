//! Which device half belongs to which host object. Nothing in either points at the other.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use fatbundle_format::Name;
use fatbundle_format::archive::{self, Member, base_name};
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;

use crate::io::system;

/// Of the halves that share a name or an entry, so many are tried for one host.
const MOST_TRIED: usize = 64;

/// Returns the name of the device side of a file: `xMIC.o` for `x.o`, and `libxMIC.a` for `libx.a`.
///
/// The device side is Linux, whatever the host is.
pub fn companion_name(name: &[u8]) -> Name {
    let file_start = name.len() - base_name(name).len();
    let (stem, extension) = match memchr::memrchr(b'.', name) {
        Some(dot) if dot > file_start => name.split_at(dot),
        _ => (name, &b""[..]),
    };
    let extension = if extension.eq_ignore_ascii_case(b".obj") {
        b".o"
    } else if extension.eq_ignore_ascii_case(b".lib") {
        b".a"
    } else {
        extension
    };
    [stem, b"MIC", extension].concat().into()
}

/// Returns the path of the device side of the file at `path`.
pub fn companion_of(path: &Path) -> PathBuf {
    system::path_from_bytes(&companion_name(&Name::of_path(path)))
}

/// What was found for one host, as a position among the halves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    /// This half is the host's own.
    Own(usize),
    /// This half has the right name, but not the host's entries.
    OtherBuild(usize),
    /// No half fits.
    None,
}

impl Pairing {
    /// Returns the position of the half, whether or not it is of the host's build.
    pub fn half(self) -> Option<usize> {
        match self {
            Self::Own(half) | Self::OtherBuild(half) => Some(half),
            Self::None => None,
        }
    }
}

/// Returns the offload entries of `member`. One that cannot be read has none.
fn entries(member: &Member) -> Vec<Name> {
    let Ok(Some(object)) = Object::parse(&member.data) else {
        return Vec::new();
    };
    k1om::tables(&object).unwrap_or_default().entries
}

fn symbols(member: &Member) -> Vec<Name> {
    match archive::indexed_symbols(&member.data) {
        Ok(Some(symbols)) => symbols,
        Ok(None) | Err(_) => Vec::new(),
    }
}

/// Returns whether both define a symbol, or the half defines none that could tell.
pub fn share_a_symbol(host: &Member, half: &Member) -> bool {
    let of_host = symbols(host);
    let of_half = symbols(half);
    of_half.is_empty() || of_half.iter().any(|symbol| of_host.contains(symbol))
}

/// The positions of the halves, under names that several of them may have.
#[derive(Default)]
struct Index(HashMap<Name, VecDeque<usize>>);

impl Index {
    fn add(&mut self, name: Name, half: usize) {
        self.0.entry(name).or_default().push_back(half);
    }

    /// Takes the first half under `name` that is not yet `taken`, and that `fits`.
    fn take(
        &mut self,
        name: &Name,
        taken: &mut [bool],
        fits: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let queue = self.0.get_mut(name)?;
        while queue.front().is_some_and(|&half| taken[half]) {
            queue.pop_front();
        }

        let mut tried = queue.iter().copied().take(MOST_TRIED);
        let half = tried.find(|&half| !taken[half] && fits(half))?;
        taken[half] = true;
        Some(half)
    }
}

/// A host object that looks for its half.
struct Host<'a> {
    member: &'a Member,
    /// The name that its half should have.
    name_of_half: Name,
    entries: Vec<Name>,
    /// Whether no other host expects a half of that name.
    is_alone_with_name: bool,
}

/// The device halves, while they are given out.
struct Halves<'a> {
    members: &'a [Member],
    entries: Vec<Vec<Name>>,
    by_name: Index,
    by_entry: Index,
    taken: Vec<bool>,
}

impl<'a> Halves<'a> {
    fn new(members: &'a [Member]) -> Self {
        let mut halves = Self {
            members,
            entries: members.iter().map(entries).collect(),
            by_name: Index::default(),
            by_entry: Index::default(),
            taken: vec![false; members.len()],
        };
        for (position, member) in members.iter().enumerate() {
            halves.by_name.add(base_name(&member.name).into(), position);
            for entry in &halves.entries[position] {
                halves.by_entry.add(entry.clone(), position);
            }
        }
        halves
    }

    /// A half is named like its host, with or without `MIC`.
    fn name_for(&self, host: &Member) -> Name {
        let own = base_name(&host.name);
        let with_mic = companion_name(own);
        if self.by_name.0.contains_key(&with_mic) {
            return with_mic;
        }
        own.into()
    }

    fn take_own(&mut self, host: &Host) -> Option<usize> {
        let Some(first_entry) = host.entries.first() else {
            return self
                .by_name
                .take(&host.name_of_half, &mut self.taken, |half| {
                    self.entries[half].is_empty()
                        && (host.is_alone_with_name
                            || share_a_symbol(host.member, &self.members[half]))
                });
        };

        for (index, key) in [
            (&mut self.by_name, &host.name_of_half),
            (&mut self.by_entry, first_entry),
        ] {
            let half = index.take(key, &mut self.taken, |half| {
                host.entries
                    .iter()
                    .all(|it| self.entries[half].contains(it))
            });
            if half.is_some() {
                return half;
            }
        }
        None
    }

    fn take_of_other_build(&mut self, host: &Host) -> Option<usize> {
        // Among namesakes, a host without entries may just have no half.
        if host.entries.is_empty() && !host.is_alone_with_name {
            return None;
        }
        self.by_name
            .take(&host.name_of_half, &mut self.taken, |_| true)
    }
}

fn describe_hosts<'a>(members: &'a [Member], halves: &Halves) -> Vec<Host<'a>> {
    let names: Vec<Name> = members.iter().map(|it| halves.name_for(it)).collect();
    let mut namesakes: HashMap<&Name, usize> = HashMap::new();
    for name in &names {
        *namesakes.entry(name).or_default() += 1;
    }

    let mut hosts = Vec::new();
    for (member, name) in members.iter().zip(&names) {
        hosts.push(Host {
            member,
            name_of_half: name.clone(),
            entries: entries(member),
            is_alone_with_name: namesakes[name] == 1,
        });
    }
    hosts
}

/// Returns the half of each host. No half is given out twice.
///
/// A host gets the half with all of its entries, by its name first. One without entries, as version
/// 13 writes them, goes by the name, and among namesakes by a symbol that both define.
pub fn pair(hosts: &[Member], halves: &[Member]) -> Vec<Pairing> {
    let mut halves = Halves::new(halves);
    let hosts = describe_hosts(hosts, &halves);

    let mut pairings = Vec::new();
    for host in &hosts {
        pairings.push(halves.take_own(host).map_or(Pairing::None, Pairing::Own));
    }
    // Only a half that no host owns can be of another build.
    for (host, pairing) in hosts.iter().zip(&mut pairings) {
        if *pairing == Pairing::None
            && let Some(half) = halves.take_of_other_build(host)
        {
            *pairing = Pairing::OtherBuild(half);
        }
    }
    pairings
}
