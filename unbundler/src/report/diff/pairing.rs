//! Which file of one release became which of the next.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use super::change::OldAndNew;
use crate::files::without_versions;

/// What two paths must have in common to be paired, from the strictest to the loosest.
const LIKENESSES: [fn(&Path) -> String; 4] = [
    as_it_is,
    without_versions_of_folders,
    without_versions,
    file_name_without_versions,
];

fn as_it_is(path: &Path) -> String {
    path.to_string_lossy().into()
}

fn file_name(path: &Path) -> &Path {
    path.file_name().map_or(path, Path::new)
}

fn without_versions_of_folders(path: &Path) -> String {
    let folders = without_versions(path.parent().unwrap_or(Path::new("")));
    format!("{folders}/{}", file_name(path).display())
}

fn file_name_without_versions(path: &Path) -> String {
    without_versions(file_name(path))
}

/// Returns pairs of positions among the `old` and `new` paths. Each is in one pair, perhaps alone.
pub fn pairs(old: &[PathBuf], new: &[PathBuf]) -> Vec<OldAndNew<Option<usize>>> {
    let mut partners = vec![None; old.len()];
    let mut unpaired: Vec<usize> = (0..new.len()).collect();
    for likeness in LIKENESSES {
        let mut waiting: BTreeMap<String, VecDeque<usize>> = BTreeMap::new();
        for position in unpaired {
            let alike = waiting.entry(likeness(&new[position])).or_default();
            alike.push_back(position);
        }
        for (path, partner) in old.iter().zip(&mut partners) {
            if partner.is_none()
                && let Some(alike) = waiting.get_mut(&likeness(path))
            {
                *partner = alike.pop_front();
            }
        }
        unpaired = waiting.into_values().flatten().collect();
        unpaired.sort_unstable();
    }

    let mut pairs = Vec::new();
    for (position, partner) in partners.into_iter().enumerate() {
        pairs.push(OldAndNew {
            old: Some(position),
            new: partner,
        });
    }
    for position in unpaired {
        pairs.push(OldAndNew {
            old: None,
            new: Some(position),
        });
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair_up(old: &str, new: &str) -> bool {
        pairs(&[old.into()], &[new.into()]).len() == 1
    }

    #[test]
    fn versions_and_hashes_do_not_part_a_pair_but_targets_do() {
        assert!(pair_up(
            "x.libs/libk-0a1b2c3d.so.1.2",
            "x.libs/libk-99ffeedd.so.2"
        ));
        assert!(pair_up(
            "x-1.0rc1.data/_c.cpython-311-x86_64-linux-gnu.so",
            "x-1.1.data/_c.cpython-312-x86_64-linux-gnu.so"
        ));
        assert!(pair_up(
            "nvidia/curand/bin/curand64_10.dll",
            "nvidia/cu13/bin/curand64_11.dll"
        ));
        assert!(!pair_up("libk_sm80.so", "libk_sm90.so"));
        assert!(!pair_up("liba.so", "libb.so"));
        assert!(!pair_up("a!b.o", "a/b.o"));
    }

    #[test]
    fn the_same_name_goes_first() {
        let old = ["1.0/k_1.so".into(), "1.0/k_2.so".into()];
        let new = ["2.0/k_2.so".into(), "2.0/new.so".into()];
        let found: Vec<_> = pairs(&old, &new)
            .iter()
            .map(|it| (it.old, it.new))
            .collect();
        assert_eq!(
            found,
            [(Some(0), None), (Some(1), Some(0)), (None, Some(1))]
        );
    }
}
