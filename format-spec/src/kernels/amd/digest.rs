//! A hash of an AMD kernel's code that does not depend on where the kernel lies.
//!
//! The distance to a function or variable changes with every other kernel, so what lies there counts in its place.

use std::ops::Range;

use xxhash_rust::xxh3::Xxh3;
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, IntoBytes};

use super::code::{self, AmdKernel, KernelSettings};
use crate::Result;
use crate::host::{Object, Symbol};
use crate::kernels::types::LONGEST_HASHED_NAME;

/// `s_getpc_b64` has one opcode up to gfx9, one in gfx10, and one since gfx11.
const GET_PC: [u32; 3] = [0xbe80_1c00, 0xbe80_1f00, 0xbe80_4700];
/// `s_add_u32` with a literal, which is the next word.
const ADD_LITERAL: u32 = 0x8000_ff00;
const DESTINATION_SHIFT: u32 = 16;
const DESTINATION: u32 = 0x7f << DESTINATION_SHIFT;
/// The addition is sought among so many words from `s_getpc_b64` on.
const LOOK_AHEAD: usize = 6;
const WORD: u64 = 4;
const DESCRIPTOR_SIZE: u64 = 64;
/// These bytes of a descriptor hold the distance to its kernel.
const KERNEL_CODE_ENTRY_BYTE_OFFSET: Range<usize> = 16..24;

/// Returns the digest of `kernel`. `by_address` has the symbols with a size, sorted.
pub(super) fn of_kernel(
    object: &Object,
    kernel: &AmdKernel,
    by_address: &[&Symbol],
) -> Result<u128> {
    let mut hasher = Xxh3::new();
    // The descriptor sets the modes of rounding, for example, which change what the code computes.
    if let KernelSettings::Descriptor(descriptor) = kernel.settings {
        let mut settings = code::bytes_of(object, descriptor)?.head(DESCRIPTOR_SIZE)?;
        if let Some(distance) = settings.get_mut(KERNEL_CODE_ENTRY_BYTE_OFFSET) {
            distance.fill(0);
        }
        hasher.update(&settings);
    }

    let mut code = kernel.data.read_all()?;
    // In an object, the distances are not filled in yet.
    if object.is_linked() {
        for address in take_out_distances(&mut code, kernel.symbol.value) {
            hash_target(&mut hasher, object, address, by_address)?;
        }
    }
    hasher.update(&code);
    Ok(hasher.digest128())
}

/// Clears each distance in the code at `address`, and returns the addresses that they led to.
fn take_out_distances(code: &mut [u8], address: u64) -> Vec<u64> {
    let mut targets = Vec::new();
    let Ok((words, _)) = <[U32]>::mut_from_prefix(code) else {
        return targets;
    };
    for position in 0..words.len() {
        let Some(literal) = relative_literal(&words[position..]) else {
            continue;
        };
        let distance = words[position + literal].get() as i32;
        words[position + literal].set(0);
        let program_counter = address.wrapping_add(WORD * (position as u64 + 1));
        targets.push(program_counter.wrapping_add_signed(distance.into()));
    }
    targets
}

/// Returns the literal's position among `words`, if they start by adding one to the program counter.
fn relative_literal(words: &[U32]) -> Option<usize> {
    let first = words.first()?.get();
    if !GET_PC.contains(&(first & !DESTINATION)) {
        return None;
    }
    let destination = first & DESTINATION;
    let source = destination >> DESTINATION_SHIFT;
    let addition = ADD_LITERAL | destination | source;

    let literal = words
        .iter()
        .take(LOOK_AHEAD)
        .position(|&word| word == addition)?
        + 1;
    (literal < words.len()).then_some(literal)
}

/// Hashes the symbol that holds `address` and the offset in it, or else the word that lies there.
fn hash_target(
    hasher: &mut Xxh3,
    object: &Object,
    address: u64,
    by_address: &[&Symbol],
) -> Result<()> {
    let begun = by_address.partition_point(|symbol| symbol.value <= address);
    if let Some(symbol) = by_address[..begun].last()
        && address - symbol.value < symbol.size
    {
        hasher.update(&symbol.name[..symbol.name.len().min(LONGEST_HASHED_NAME)]);
        hasher.update((address - symbol.value).as_bytes());
    } else {
        hasher.update(&object.at_address(address).unwrap_or_default().head(WORD)?);
    }
    Ok(())
}
