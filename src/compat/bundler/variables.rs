//! The environment variables that LLVM's bundler reads.

use std::str::FromStr;

use crate::console;

/// Returns whether bundles are compressed unless an option says otherwise.
pub fn compress() -> bool {
    is_on("OFFLOAD_BUNDLER_COMPRESS")
}

/// Returns whether the bundler says what it does unless an option says otherwise.
pub fn verbose() -> bool {
    is_on("OFFLOAD_BUNDLER_VERBOSE")
}

/// Returns the level of compression, if one is set.
pub fn compression_level() -> Option<i32> {
    number("OFFLOAD_BUNDLER_COMPRESSION_LEVEL", |_| true)
}

/// Returns the version of the compressed format, if one is set.
pub fn format_version() -> Option<u16> {
    number("COMPRESSED_BUNDLE_FORMAT_VERSION", |version| {
        matches!(version, 2 | 3)
    })
}

fn value(name: &str) -> Option<String> {
    if std::env::var("OFFLOAD_BUNDLER_IGNORE_ENV_VAR").as_deref() == Ok("1") {
        return None;
    }
    std::env::var(name).ok()
}

fn is_on(name: &str) -> bool {
    value(name).as_deref() == Some("1")
}

/// A variable that makes no sense is passed over with a warning, as LLVM does.
fn number<T: FromStr>(name: &str, is_valid: fn(&T) -> bool) -> Option<T> {
    let number = value(name)?.parse().ok().filter(is_valid);
    if number.is_none() {
        console::warn([format!("{name} has no valid value, and is ignored")]);
    }
    number
}
