//! The programs that only start the one that links.

use std::ffi::OsString;
use std::path::Path;

use super::tool::tool_name;

const LAUNCHERS: [&str; 6] = ["ccache", "sccache", "distcc", "env", "time", "wine"];

/// Returns the words of `command` from the linking program on.
pub(super) fn strip(command: &[OsString]) -> Vec<OsString> {
    let mut words = words_of(command);

    // CMake starts Windows linkers through itself.
    if let Some(dashes) = words.iter().position(|word| word == "--")
        && tool_name(&words[0]) == "cmake"
    {
        words.drain(..=dashes);
    }
    words.into_iter().skip_while(is_launcher).collect()
}

/// A command may be given as one argument, as a shell would read it.
fn words_of(command: &[OsString]) -> Vec<OsString> {
    if let [line] = command
        && let Some(words) = shlex::split(&line.to_string_lossy())
        && words.len() > 1
    {
        return words.into_iter().map(OsString::from).collect();
    }
    command.to_vec()
}

fn is_launcher(word: &OsString) -> bool {
    let sets_variable = word.to_string_lossy().contains('=') && !Path::new(word).exists();
    sets_variable || LAUNCHERS.contains(&tool_name(word).as_str())
}
