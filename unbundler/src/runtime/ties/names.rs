//! The names of the ties. Those that a linker may print say what to do.

use fatbundle_format::container::sycl_object::{
    ANCHOR_PREFIX, MARK_PREFIX, START_CHECK_PREFIX, TIE_PREFIX, WATCH_PREFIX,
};
use fatbundle_format::gpu::Model;
use fatbundle_format::host::edit::{SECTION_START, StartCheck};
use fatbundle_format::host::elf_debug;
use fatbundle_format::{Image, Name, Result, stream};

use crate::digest;
use crate::io::file_names::safe_part;
use crate::model::{Entry, Unit};
use crate::runtime::sycl::anchors;

/// A member defines this second mark for the finished objects of other libraries that hold its code.
const LENDERS_MARK: &str = "__fatbundle_repair_again_together_as_this_member_changed_";
/// Takes the place of that mark in a copy of the member, which must not stand in for it.
const COPYS_MARK: &str = "__fatbundle_copy_of_";
/// Records that a finished object needs the watch of a member of another library.
const WATCHING: &str = "__fatbundle_watching_";
/// Follows each function in the name of a start check.
const AFTER_FUNCTION: &[u8] = b"__fatbundle_and_";
/// Records the library for which a watcher was made.
const BORROWER: &str = "__fatbundle_watched_by_";
/// Every copy of one finished object defines the same link name.
const LINK: &str = "__fatbundle_link_";
/// A finished object defines a guard for each thing that a program must have only once.
const GUARD: &str = "__fatbundle_repair_the_libraries_together_that_share_";
/// Records an image of the same library that went into the link.
pub(super) const OWN_SOURCE: &str = "__fatbundle_source_";
/// Records an image of another library that was only copied into the link.
pub(super) const BORROWED_SOURCE: &str = "__fatbundle_borrowed_";
/// Records an image of another library that has a copy of the finished object.
pub(super) const PARTNER_SOURCE: &str = "__fatbundle_partner_";
/// Ends the new name of a variable's host symbol, whose old name no other object may define.
const RESERVED_SUFFIX: &[u8] = b".finished";

/// The number of hexadecimal digits that stand for a digest.
const DIGITS: usize = 16;
/// At most so many bytes of a file's name go into a symbol.
const LONGEST_FILE_NAME: usize = 60;

/// Returns a short digest of `bytes`.
pub fn token(bytes: Vec<u8>) -> Result<String> {
    Ok(format!("{:.DIGITS$}", digest::sha256(&bytes.into())?))
}

/// Returns a short digest of an image, which `thin --strip-debug` does not change.
pub fn fingerprint(image: &Image) -> Result<String> {
    let data = stream::seekable(&image.data)?;
    let stripped = elf_debug::strip(&data).unwrap_or_default();
    let digest = digest::fingerprint(&stripped.unwrap_or(data))? as u64;
    Ok(format!("{digest:0DIGITS$x}"))
}

/// Returns whether `repair` has added the symbol.
pub fn is_tie(symbol: &Name) -> bool {
    symbol.starts_with_any(&[TIE_PREFIX, WATCH_PREFIX])
}

/// Returns the model that follows `prefix` in `symbol`.
fn model_after(symbol: &Name, prefix: &str) -> Option<Model> {
    let text = symbol.text();
    let (model, _) = text.strip_prefix(prefix)?.split_once('_')?;
    Model::of_prefix(model)
}

/// Returns the mark of `member` for its code of `model`: the one that it has, or else a new one.
pub fn mark_for(member: &Unit, model: Model) -> Result<Name> {
    if let Some(mark) = mark_of(member, model) {
        return Ok(mark.clone());
    }
    new_mark(MARK_PREFIX, member, model)
}

/// Returns the mark by which other libraries know `member`: the one that it has, or else a new one.
pub fn lenders_mark_for(member: &Unit, model: Model) -> Result<Name> {
    match lenders_mark_of(member, model) {
        Some(mark) => Ok(mark.clone()),
        None => new_mark(LENDERS_MARK, member, model),
    }
}

/// Returns the mark by which other libraries know `member`, if it has one.
pub fn lenders_mark_of(member: &Unit, model: Model) -> Option<&Name> {
    let mut exports = member.host().exports.iter();
    exports.find(|symbol| model_after(symbol, LENDERS_MARK) == Some(model))
}

/// Returns the name that a `lenders_mark` gets in the copy of its member for the library at `position`.
pub fn in_copy(lenders_mark: &Name, position: usize) -> Name {
    let start = format!("{COPYS_MARK}{position}_");
    [start.as_bytes(), digits_of(lenders_mark)].concat().into()
}

/// Returns the watch of the member with this `mark`. Whatever defines it needs that member.
pub fn watch(mark: &Name) -> Name {
    [WATCH_PREFIX.as_bytes(), digits_of(mark)].concat().into()
}

/// Returns the watch that a watcher defines for the member with this `lenders_mark`.
pub fn lenders_watch(lenders_mark: &Name) -> Result<Name> {
    Ok(watch(&token(lenders_mark.to_vec())?.as_str().into()))
}

/// Returns the record by which a watcher says that `library` needs its `watch`.
pub fn borrower(library: &Unit, watch: &Name) -> Name {
    let digits = String::from_utf8_lossy(digits_of(watch));
    format!("{BORROWER}{digits}_{}", library_key(library)).into()
}

/// Returns the library that such a record names. Any other symbol gives `None`.
pub fn library_of_borrower(symbol: &Name) -> Option<String> {
    let text = symbol.text();
    let (_, library) = text.strip_prefix(BORROWER)?.split_once('_')?;
    Some(library.into())
}

/// Returns whether `symbol` is the watch of a member.
pub fn is_watch(symbol: &Name) -> bool {
    symbol.starts_with(WATCH_PREFIX.as_bytes())
}

/// Returns the record that says that the finished object `copy` needs this `watch`.
pub fn watching(copy: &str, watch: &Name) -> Name {
    let start = format!("{WATCHING}{copy}_");
    [start.as_bytes(), digits_of(watch)].concat().into()
}

/// Returns the section that such a record asks for. Any other symbol gives `None`.
pub fn watch_section(symbol: &Name) -> Option<Name> {
    if !symbol.starts_with(WATCHING.as_bytes()) {
        return None;
    }
    Some(watch(symbol)[SECTION_START.len()..].into())
}

/// Returns the name of the check by which the finished object `copy` stops a program that has
/// all of `functions` without this `lenders_mark`.
pub fn start_check(copy: &str, functions: &[Name], lenders_mark: &Name) -> Name {
    let mut name = format!("{START_CHECK_PREFIX}{copy}_").into_bytes();
    for function in functions {
        name.extend([function, AFTER_FUNCTION].concat());
    }
    name.extend(lenders_mark.as_bytes());
    name.into()
}

/// Returns the check that such a name stands for. Any other symbol gives `None`.
pub fn start_check_of(symbol: &Name) -> Option<StartCheck> {
    let rest = symbol.strip_prefix(START_CHECK_PREFIX.as_bytes())?;
    let mut rest = rest.get(DIGITS + 1..)?;
    let mut functions = Vec::new();
    while let Some(end) = memchr::memmem::find(rest, AFTER_FUNCTION) {
        functions.push(Name::from(&rest[..end]));
        rest = &rest[end + AFTER_FUNCTION.len()..];
    }

    let mark = Name::from(rest);
    let text = mark.text();
    let (_model, member_and_digest) = text.strip_prefix(LENDERS_MARK)?.split_once('_')?;
    let (member, _digest) = member_and_digest.rsplit_once('_')?;
    let message = format!(
        "fatbundle: {member} has changed since its repair, or another object stands in for it, \
         and a library holds its old device code. Repair them together again, and link again.\n"
    );
    Some(StartCheck {
        name: symbol.clone(),
        functions,
        mark: mark.clone(),
        message,
    })
}

/// Returns the digest that `symbol` ends with.
fn digits_of(symbol: &Name) -> &[u8] {
    &symbol[symbol.len().saturating_sub(DIGITS)..]
}

fn new_mark(prefix: &str, member: &Unit, model: Model) -> Result<Name> {
    let name = member.name().map(Name::text).unwrap_or_default();
    let name = safe_part(&name, LONGEST_FILE_NAME);
    let digest = digest::fingerprint(&member.data)? as u64;
    Ok(format!("{prefix}{}_{name}_{digest:0DIGITS$x}", model.name()).into())
}

/// Returns whether `symbol` is the mark by which other libraries know a member.
pub fn is_lenders_mark(symbol: &Name) -> bool {
    symbol.starts_with(LENDERS_MARK.as_bytes())
}

/// Returns the mark that `member` has for its code of `model`.
pub fn mark_of(member: &Unit, model: Model) -> Option<&Name> {
    let mut exports = member.host().exports.iter();
    exports.find(|symbol| model_of_mark(symbol) == Some(model))
}

/// Returns the model whose code a mark stands for. Any other symbol gives `None`.
pub fn model_of_mark(symbol: &Name) -> Option<Model> {
    model_after(symbol, MARK_PREFIX)
}

/// Returns whether some device code of `member` went into a finished object.
pub fn has_mark(member: &Unit) -> bool {
    let mut exports = member.host().exports.iter();
    exports.any(|symbol| model_of_mark(symbol).is_some())
}

/// Returns the symbol by which the member with this `mark` pulls in its finished object.
pub fn anchor(model: Model, mark: &Name) -> Name {
    [anchor_prefix(model).as_bytes(), digits_of(mark)]
        .concat()
        .into()
}

fn anchor_prefix(model: Model) -> String {
    match model {
        Model::Sycl => ANCHOR_PREFIX.into(),
        _ => format!("{TIE_PREFIX}{}_kernels_", model.name()),
    }
}

/// Returns the anchors by which `member` pulls in finished code of `model`.
pub fn anchors_of(member: &Unit, model: Model) -> Vec<&Name> {
    let prefix = anchor_prefix(model);
    let mut anchors: Vec<&Name> = member.host().imports.iter().collect();
    anchors.retain(|symbol| symbol.starts_with(prefix.as_bytes()));
    anchors.retain(|symbol| model != Model::Sycl || anchors::is_anchor(symbol));
    anchors
}

/// Returns the name of the device link that `token` stands for.
pub fn link(model: Model, token: &str) -> Name {
    format!("{LINK}{}_{token}", model.name()).into()
}

/// Returns the model of a link's name. Any other symbol gives `None`.
pub fn model_of_link(symbol: &Name) -> Option<Model> {
    model_after(symbol, LINK)
}

/// Returns the guard of a device variable, or of the member that defines the host's `symbol`.
pub fn guard(symbol: &Name) -> Name {
    [GUARD.as_bytes(), symbol].concat().into()
}

/// Returns what a guard stands for. Any other symbol gives `None`.
pub fn guarded(symbol: &Name) -> Option<Name> {
    symbol.strip_prefix(GUARD.as_bytes()).map(Name::from)
}

/// Returns the new name of a host symbol whose old name no other object may define.
pub fn reserved(symbol: &Name) -> Name {
    [symbol, RESERVED_SUFFIX].concat().into()
}

/// Returns the name that a reserved symbol had. Any other symbol gives `None`.
pub fn before_reserving(symbol: &Name) -> Option<Name> {
    symbol.strip_suffix(RESERVED_SUFFIX).map(Name::from)
}

/// Returns the record of an `image` of the same library. `copy` tells this finished object from
/// all others.
pub fn own_source(copy: &str, image: &Image) -> Result<Name> {
    Ok(format!("{OWN_SOURCE}{copy}_{}", fingerprint(image)?).into())
}

/// Returns the record of an image of another library, which `is_partner` if it gets a copy too.
pub fn foreign_source(copy: &str, entry: Entry, is_partner: bool) -> Result<Name> {
    let prefix = if is_partner {
        PARTNER_SOURCE
    } else {
        BORROWED_SOURCE
    };
    let fingerprint = fingerprint(entry.image())?;
    let member = member_key(entry.unit, entry.target().model)?;
    let library = library_key(entry.unit);
    Ok(format!("{prefix}{copy}_{fingerprint}_{member}_{library}").into())
}

/// Returns whether `symbol` records an image of a library that has a copy of the finished object.
pub fn is_partner_source(symbol: &Name) -> bool {
    symbol.starts_with(PARTNER_SOURCE.as_bytes())
}

/// Returns the first of the symbols that only `member` defines for the host.
///
/// It stands for the member, whatever becomes of its code.
pub fn first_own_symbol(member: &Unit) -> Option<&Name> {
    let exports = member.host().strong_exports.iter();
    exports.filter(|symbol| !symbol.starts_with(b"__")).min()
}

/// Returns what a member of another library is known by, also after it was compiled again.
pub(super) fn member_key(member: &Unit, model: Model) -> Result<String> {
    let on_device = member.unlinked(model).flat_map(Entry::exports);
    let first_on_device = on_device.filter(|it| !it.starts_with(b"__")).min();
    let symbol = first_own_symbol(member).or(first_on_device);
    token(
        symbol
            .or(member.name())
            .cloned()
            .unwrap_or_default()
            .to_vec(),
    )
}

/// Returns what the file that holds `member` is known by.
pub fn library_key(member: &Unit) -> String {
    let name = member.location.file.file_name().to_string_lossy();
    safe_part(&name, LONGEST_FILE_NAME)
}
