//! The trace that PyTorch's profiler exports, in the JSON form of Chrome's trace events.

use std::fmt;
use std::io::Read;

use fatbundle_format::{Error, Name, Result};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_bytes::ByteBuf;

use super::names::Names;
use crate::io::spool::failure;

/// The names are read as bytes, since the profiler does not check that they are UTF-8.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "cat")]
    category: Option<ByteBuf>,
    name: Option<ByteBuf>,
}

/// Takes the kernels out of a list of events, or out of an object that has one as `traceEvents`.
struct Kernels<'a>(&'a mut Names);

/// Returns the names of the events that are kernels. A trace that was cut short is an error.
pub(super) fn read(text: impl Read) -> Result<Names> {
    let mut names = Names::default();
    let mut json = serde_json::Deserializer::from_reader(text);
    let read = Kernels(&mut names).deserialize(&mut json);
    match read.and_then(|()| json.end()) {
        Ok(()) => Ok(names),
        Err(error) if error.is_io() => Err(failure("read", error.into())),
        Err(error) => {
            let cause = format!("this is no whole trace: {}", Name::from(error.to_string()));
            Err(Error::refused(cause).hint("export it again"))
        }
    }
}

impl<'de> DeserializeSeed<'de> for Kernels<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Kernels<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of events")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<(), M::Error> {
        while let Some(key) = fields.next_key::<ByteBuf>()? {
            if key == b"traceEvents" {
                fields.next_value_seed(Kernels(self.0))?;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut events: S) -> Result<(), S::Error> {
        while let Some(event) = events.next_element::<Event>()? {
            if event
                .category
                .is_some_and(|it| it.eq_ignore_ascii_case(b"kernel"))
                && let Some(name) = event.name
            {
                self.0.add(&name).map_err(de::Error::custom)?;
            }
        }
        Ok(())
    }
}
