//! The small members by which a link notices that a lender has changed, although no host code needs it.
//!
//! A finished object needs the lender's *watch*. That is a symbol which an ELF linker takes from a
//! library where it can, and otherwise defines by itself. So the lender's library may stand anywhere,
//! or be left out. What defines the watch needs the lender's mark, which a new lender does not have.

use std::collections::HashSet;

use fatbundle_format::archive::{Member as ArchiveMember, base_name};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::ties::names;

use crate::finish::ties;
use crate::repair::units::{name_of, object};

/// Starts the name of a watcher. That of its lender follows.
const NAME_PREFIX: &str = "watch.";

/// A program may well define one function of a member by itself. With each further one, that gets
/// less likely, and it gets likelier that a change has renamed one.
const MOST_CHECKED_FUNCTIONS: usize = 3;

/// Returns the platform of `unit`, if its linkers know watches.
pub(super) fn platform_of(unit: &Unit) -> Result<Option<Platform>> {
    let host = object(unit)?;
    if !host.is_elf() {
        return Ok(None);
    }
    Ok(Platform::exactly(&host))
}

/// Returns the functions by which a start check knows `member`. Only it defines them.
pub(super) fn own_functions(member: &Unit) -> Result<Vec<Name>> {
    if platform_of(member)?.is_none() {
        return Ok(Vec::new());
    }
    let strong: HashSet<&Name> = member.host().strong_exports.iter().collect();
    let mut functions = Vec::new();
    for symbol in object(member)?.symbols()? {
        let is_telling = !symbol.name.starts_with(b"__") && symbol.name != "main";
        if symbol.function && is_telling && strong.contains(&symbol.name) {
            functions.push(symbol.name);
        }
    }
    functions.sort_by_key(|name| name.len());
    functions.truncate(MOST_CHECKED_FUNCTIONS);
    Ok(functions)
}

/// Returns the watcher of `lender`, which has these ties.
pub(super) fn create(
    lender: &Unit,
    platform: Platform,
    own_ties: &[Name],
) -> Result<ArchiveMember> {
    let name = [NAME_PREFIX.as_bytes(), base_name(&name_of(lender))].concat();
    let data = ties::attach(platform.empty_object()?, own_ties)?;
    Ok(ArchiveMember::new(Name::from(name), data))
}

/// Returns whether `unit` is a watcher and nothing else.
pub(super) fn is_watcher(unit: &Unit) -> bool {
    borrower_of(unit).is_some() && unit.host().exports.iter().all(names::is_tie)
}

fn borrower_of(unit: &Unit) -> Option<String> {
    unit.host()
        .exports
        .iter()
        .find_map(names::library_of_borrower)
}

/// Fails where `unit` is a watcher, and the library that it was made for is not among the `others`.
///
/// Without the watcher, that library's old code would be linked unnoticed.
pub(super) fn require_borrower(unit: &Unit, others: &[&Unit]) -> Result<()> {
    let Some(borrower) = borrower_of(unit) else {
        return Ok(());
    };
    let watch = unit.host().exports.iter().find(|it| names::is_watch(it));
    for other in others {
        let needs_watch = watch.is_some_and(|it| other.host().imports.contains(it));
        if needs_watch || names::library_key(other) == borrower {
            return Ok(());
        }
    }
    let cause = format!("a member has changed whose old device code {borrower} would keep");
    let hint = format!("name {borrower} too, or make this library anew from its objects");
    Err(Error::refused(cause).hint(hint))
}

/// Returns the watchers among `members` whose lenders are gone.
pub(super) fn orphaned<'a>(members: &[&'a Unit]) -> Vec<&'a Unit> {
    let mut watchers = members.to_vec();
    watchers.retain(|unit| is_watcher(unit));
    if watchers.is_empty() {
        return watchers;
    }

    let defined: HashSet<&Name> = members.iter().flat_map(|it| &it.host().exports).collect();
    watchers.retain(|unit| !unit.host().imports.iter().all(|it| defined.contains(it)));
    watchers
}
