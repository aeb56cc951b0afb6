//! Device code among a host's own data, where no section name gives it away.

use std::sync::Arc;

use fatbundle_format::container::hidden;

use super::Node;
use crate::Context;

/// Adds what a search of their data finds to the hosts from `node` down.
pub(super) fn search(context: &Context, node: &mut Node) {
    let changed = context.map(&node.members, |member| {
        let mut member = Node::clone(member);
        search(context, &mut member);
        Arc::new(member)
    });
    node.members = changed;
    let Ok(Some(object)) = node.object() else {
        return;
    };
    let pieces = hidden::pieces(&object, &node.containers);
    let found = context.map(&pieces, |piece| hidden::search(&object, piece));
    match found.into_iter().collect::<Result<Vec<_>, _>>() {
        Ok(found) => node.containers.extend(hidden::outermost(found.concat())),
        Err(fault) => node.unread.push(fault.within(&node.location).into()),
    }
}
