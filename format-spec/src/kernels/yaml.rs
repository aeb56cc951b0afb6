//! The YAML in which some images describe their kernels.

use serde::de::DeserializeOwned;

use crate::Name;
use crate::bytes::strings::until_nul;

/// Reads `text` up to its first NUL. An error is the first line of the reader's message.
pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, Name> {
    // The default budget is below what a few thousand kernels need.
    let budget = serde_saphyr::budget! {
        max_nodes: text.len(),
        max_events: 2 * text.len() + 16,
        max_aliases: 0
    };
    let options = serde_saphyr::options! { budget: budget };
    serde_saphyr::from_slice_with_options(until_nul(text), options).map_err(|error| {
        let message = error.to_string();
        Name::from(message.lines().next().unwrap_or_default())
    })
}
