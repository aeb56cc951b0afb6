//! Which file of one release became which of the next.

use std::collections::{BTreeMap, VecDeque};

use crate::files::without_versions;

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\', '!']).next().unwrap_or(path)
}

/// Positions among the `old` and `new` paths. Each is in one pair, perhaps alone.
pub fn pairs(old: &[String], new: &[String]) -> Vec<[Option<usize>; 2]> {
    let keys: [fn(&str) -> String; 4] = [
        |path| path.into(),
        |path| without_versions(&path[..path.len() - file_name(path).len()]) + file_name(path),
        without_versions,
        |path| without_versions(file_name(path)),
    ];
    let (mut partners, mut is_taken) = (vec![None; old.len()], vec![false; new.len()]);
    for key in keys {
        let mut waiting = BTreeMap::<String, VecDeque<usize>>::new();
        for at in (0..new.len()).filter(|&at| !is_taken[at]) {
            waiting.entry(key(&new[at])).or_default().push_back(at);
        }
        for (path, partner) in old
            .iter()
            .zip(&mut partners)
            .filter(|(_, partner)| partner.is_none())
        {
            *partner = waiting
                .get_mut(&key(path))
                .and_then(VecDeque::pop_front)
                .inspect(|&at| is_taken[at] = true);
        }
    }
    let added = (0..new.len())
        .filter(|&at| !is_taken[at])
        .map(|at| [None, Some(at)]);
    partners
        .iter()
        .enumerate()
        .map(|(at, &partner)| [Some(at), partner])
        .chain(added)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_and_hashes_do_not_part_a_pair_but_targets_do() {
        let pair_up = |old: &str, new: &str| pairs(&[old.into()], &[new.into()]).len() == 1;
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
    }

    #[test]
    fn the_same_name_goes_first() {
        let names = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
        let found = pairs(
            &names(&["1.0/k_1.so", "1.0/k_2.so"]),
            &names(&["2.0/k_2.so", "2.0/new.so"]),
        );
        assert_eq!(
            found,
            [[Some(0), None], [Some(1), Some(0)], [None, Some(1)]]
        );
    }
}
