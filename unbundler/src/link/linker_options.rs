//! The options that say which files and symbols a link takes. Drivers and linkers both have them.

use std::ffi::OsString;
use std::path::Path;

use fatbundle_format::Name;

use super::search::Search;
use crate::io::response::Quoting;

/// These options start as `-lNAME` does, but name no library.
const NO_LIBRARIES: [&str; 6] = ["ltcg", "largeaddressaware", "lib", "ld", "ldd", "lineinfo"];

/// The words of a command that are still to be read.
pub(super) type Words = std::vec::IntoIter<OsString>;

/// Applies `option` to the `search`, and takes its value from `rest` where it has one there.
/// Returns whether it was such an option.
pub(super) fn apply(option: &str, rest: &mut Words, search: &mut Search) -> bool {
    apply_long(option, rest, search)
        || apply_in_any_case(option, search)
        || apply_short(option, rest, search)
}

/// Handles GNU's options whose value follows a `=`, or is the next word.
fn apply_long(option: &str, rest: &mut Words, search: &mut Search) -> bool {
    let option = option.trim_start_matches('-');
    let (name, attached) = option.split_once('=').unwrap_or((option, ""));
    match name {
        "u" | "e" | "undefined" | "require-defined" | "entry" => {
            search.roots.push(value(attached, rest).into());
        }
        "script" => search.add_file(value(attached, rest).as_ref()),
        "library-path" => search.folders.push(value(attached, rest).into()),
        "library" => search.add_library(&value(attached, rest)),
        _ => return false,
    }
    true
}

/// Handles switches, and the options of Windows' linkers, whose value follows a colon.
fn apply_in_any_case(option: &str, search: &mut Search) -> bool {
    let (name, value) = match option[1..].split_once(':') {
        Some((name, value)) => (name, Some(value)),
        None => (&option[1..], None),
    };
    match (name.to_lowercase().trim_start_matches('-'), value) {
        ("whole-archive", _) => search.state.whole_archive = true,
        ("no-whole-archive", _) => search.state.whole_archive = false,
        ("bstatic" | "static", _) => search.state.only_static = true,
        ("bdynamic", _) => search.state.only_static = false,
        ("push-state", _) => search.saved_states.push(search.state),
        ("pop-state", _) => search.state = search.saved_states.pop().unwrap_or_default(),
        // In `/EXPORT:name=symbol,DATA`, either of the first two words may be the symbol.
        ("include" | "export" | "entry", Some(symbols)) => {
            let symbols = symbols.split([',', '=']).take(2);
            search.roots.extend(symbols.map(Name::from));
        }
        ("libpath", Some(folder)) => search.folders.push(Quoting::Windows.path(folder.as_ref())),
        ("defaultlib", Some(library)) => {
            search.add_file(Path::new(library).with_extension("lib").as_os_str());
        }
        ("wholearchive", Some(library)) => {
            search.whole_archives.push(library.into());
            search.add_file(library.as_ref());
        }
        // Every path ends with the empty one.
        ("wholearchive", None) => search.whole_archives.push(String::new()),
        (name, _) => return NO_LIBRARIES.contains(&name),
    }
    true
}

/// Handles the options of one letter, whose value follows at once or is the next word.
fn apply_short(option: &str, rest: &mut Words, search: &mut Search) -> bool {
    if option == "-T" {
        search.add_file(value("", rest).as_ref());
    } else if let Some(attached) = option.strip_prefix("-L") {
        search.folders.push(value(attached, rest).into());
    } else if let Some(attached) = option.strip_prefix("-l") {
        search.add_library(&value(attached, rest));
    } else {
        return false;
    }
    true
}

fn value(attached: &str, rest: &mut Words) -> String {
    if !attached.is_empty() {
        return attached.into();
    }
    rest.next().unwrap_or_default().to_string_lossy().into()
}
