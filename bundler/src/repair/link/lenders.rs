//! The members of other libraries whose change a plain link can notice.
//!
//! A finished object stops the link when a symbol that it needs is gone. It may need one only of
//! such members as the host code needs anyway, or the libraries would no longer link in any order.

use std::collections::{BTreeMap, HashMap};

use fatbundle_format::Name;

use super::graph::{Group, Member};

/// Returns the members that lend their device code to `group`, lie in other libraries than the one
/// at `position`, and define what its host code needs, however indirectly.
pub(super) fn of<'a>(group: &Group<'a>, position: usize) -> Vec<&'a Member<'a>> {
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

    let mut reached = BTreeMap::new();
    while let Some(member) = pending.pop() {
        for symbol in &member.unit.host().imports {
            if let Some(&definer) = definers.get(symbol)
                && reached.insert(definer.position, definer).is_none()
            {
                pending.push(definer);
            }
        }
    }

    // What `--with` names cannot be given a symbol.
    reached.retain(|_, member| member.library.is_some());
    reached.into_values().collect()
}
