//! What a companion says about itself.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::fields::Put;
use crate::host::Object;
use crate::{Name, Region, Result};

/// The section of a companion that holds its identity.
pub(super) const SECTION: &str = ".companion";
/// Where the loader looks for the identity.
pub(super) const IDENTITY_OFFSET: u64 = 256;
/// The version of the index and of the companions.
pub(super) const VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"FBDEVICE";
/// The most bytes that are read of the names behind the header.
const NAMES_BYTES: u64 = 4096;

/// The number that a host shares with its companions, and with no others.
pub type Build = [u8; 16];

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: U32,
    number: U32,
    build: Build,
}

/// Whose companion a file is.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// Its position among the companions of its host.
    pub number: u32,
    /// The build that it belongs to.
    pub build: Build,
    /// The name that the host's file had when it was split.
    pub host_name: Name,
    /// How the name of the host's wheel starts, as in `demo-1.0`. It is empty for a plain file.
    pub host_wheel: Name,
}

impl Identity {
    /// Reads the identity of a companion. Returns `None` for any other file.
    pub fn read(object: &Object) -> Result<Option<Self>> {
        let Some(data) = object.find_section_data(SECTION) else {
            return Ok(None);
        };
        if !data.starts_with(&MAGIC)? {
            return Ok(None);
        }
        let header: Header = data.record(0, "the companion's identity")?;
        require_known_version(&data, header.version.get())?;

        let names = data.skip(size_of::<Header>() as u64).head(NAMES_BYTES)?;
        let mut names = names.split(|&byte| byte == 0);
        Ok(Some(Self {
            number: header.number.get(),
            build: header.build,
            host_name: file_name(&data, names.next().unwrap_or_default())?,
            host_wheel: file_name(&data, names.next().unwrap_or_default())?,
        }))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let header = Header {
            magic: MAGIC,
            version: VERSION.into(),
            number: self.number.into(),
            build: self.build,
        };
        let mut bytes = header.as_bytes().to_vec();
        bytes.c_string(&self.host_name);
        bytes.c_string(&self.host_wheel);
        bytes
    }
}

/// Fails where `data` states a version that only a later release writes.
pub(super) fn require_known_version(data: &Region, version: u32) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    let cause = format!("companions of version {version} are not known");
    Err(data.unsupported(0, cause).hint("use a later fatbundle"))
}

/// Returns a name that `data` states for a file beside its own. One that leads elsewhere is damage.
pub(super) fn file_name(data: &Region, name: &[u8]) -> Result<Name> {
    if name.contains(&b'/') {
        return Err(data.damaged(
            0,
            "the name of a host or a companion leads to another folder",
        ));
    }
    Ok(name.to_vec().into())
}
