//! The archive in which `ocloc` keeps a program's code for several of Intel's GPUs.

use crate::archive::{self, Member, Style};
use crate::gpu::Target;
use crate::{Name, Region, Result, stream};

/// The members with which `ocloc` aligns the others have names that start so.
const PADDING_PREFIX: &str = "pad_";
/// The name of the member that holds SPIR-V, for any other GPU.
const PORTABLE_MEMBER: &str = "generic_ir";
/// The name of a device's member starts with the size of a pointer.
const POINTER_SIZES: [&str; 2] = ["64.", "32."];
/// The driver reads a member where it lies, so `ocloc` starts each at a multiple of this.
const ALIGNMENT: u64 = 8;
/// The size of the header in front of each member.
const MEMBER_HEADER_SIZE: u64 = size_of::<object::archive::Header>() as u64;

/// Returns whether the member of this name holds one device's machine code.
fn is_for_device(member: &Name) -> bool {
    member.starts_with_any(&POINTER_SIZES)
}

/// Returns the device that a member is named after, as in `64.12.60.7` or `64.tgllp.0`.
pub fn target_of(member: &Name) -> Option<Target> {
    if !is_for_device(member) {
        return None;
    }
    let text = member.text();
    let (_, device) = text.split_once('.')?;
    let mut name = device;
    if !device.starts_with(|first: char| first.is_ascii_digit()) {
        // A stepping may follow the name.
        name = device.split('.').next()?;
    }
    Some(Target::new(format!("intel_gpu_{name}")))
}

/// Returns whether an archive with these members is one that `ocloc` wrote, and no static library.
pub fn is_made_of(members: &[Member]) -> bool {
    let mut names = members.iter().map(|member| &member.name);
    names.clone().any(is_for_device)
        && names.all(|name| is_for_device(name) || is_padding(name) || *name == PORTABLE_MEMBER)
}

fn is_padding(member: &Name) -> bool {
    member.starts_with(PADDING_PREFIX.as_bytes())
}

/// Returns the members that hold code.
pub fn members(data: &Region) -> Result<Vec<Member>> {
    let mut members = archive::decode(&stream::seekable(data)?)?.members;
    members.retain(|member| !is_padding(&member.name));
    Ok(members)
}

/// Returns an archive of these members, each aligned as `ocloc` does it.
pub fn encode(members: &[Member]) -> Result<Region> {
    let style = Style {
        indexed: false,
        ..Style::default()
    };
    let mut padded = Vec::new();
    let mut offset = archive::MAGIC.len() as u64;
    for (position, member) in members.iter().enumerate() {
        let unpadded_start = offset + 2 * MEMBER_HEADER_SIZE;
        let padding = ALIGNMENT - unpadded_start % ALIGNMENT;
        let name = format!("{PADDING_PREFIX}{position}");
        padded.push(Member::new(
            name.into(),
            vec![b' '; padding as usize].into(),
        ));
        padded.push(member.clone());
        offset = (unpadded_start + padding + member.data.len()).next_multiple_of(2);
    }
    archive::encode(&padded, &[], style)
}
