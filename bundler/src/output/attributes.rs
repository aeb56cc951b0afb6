//! What a new file gets besides its bytes.

use std::time::SystemTime;

use super::{Inputs, Rights};

/// What a new file gets besides its bytes.
///
/// By default it has the present time, and the rights of the file that it replaces. Where there is
/// none, it has those of any new file. It is never more open than its inputs.
#[derive(Clone, Default)]
pub struct Attributes {
    /// The rights to give it instead.
    pub rights: Option<Rights>,
    /// The execute bits of the program that it is made from. With any, its readers may run it.
    pub execute_bits: u32,
    /// The time of its last change.
    pub modified: Option<SystemTime>,
}

/// The file that a new one takes the place of.
pub(super) struct Replaced {
    pub rights: Rights,
    /// Whether the new file is a new form of it.
    pub is_input: bool,
}

impl Attributes {
    /// Returns those of a file that has exactly these rights.
    pub fn with_rights(rights: Rights) -> Self {
        Self {
            rights: Some(rights),
            ..Self::default()
        }
    }

    /// Settles the rights. They stay `None` where those of any new file will do.
    pub(super) fn settled(mut self, inputs: &Inputs, replaced: Option<Replaced>) -> Self {
        if self.rights.is_some() {
            return self;
        }
        let readers = inputs.readers().cloned();
        if let Some(old) = replaced
            && (old.is_input || readers.is_none() || old.rights.is_owner_only())
        {
            self.rights = Some(old.rights.for_new_contents(self.execute_bits != 0));
            return self;
        }

        self.rights = readers;
        if self.execute_bits != 0
            && let Some(rights) = self.rights.take()
        {
            let mut rights = rights.executable();
            if !rights.is_owner_only() {
                rights.mode |= self.execute_bits;
            }
            self.rights = Some(rights);
        }
        self
    }

    /// Returns the mode to create the file with. A private file's bytes are never open to others.
    pub(super) fn first_mode(&self) -> u32 {
        match &self.rights {
            Some(_) => 0o600,
            None if self.execute_bits != 0 => 0o777,
            None => 0o666,
        }
    }
}
