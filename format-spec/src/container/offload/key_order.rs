//! LLVM's packager writes an entry's keys in the order of a hash table. The same order gives the same bytes.
//!
//! The hash is LLVM's seeded form of CityHash, and the names of the constants are those of CityHash.

use crate::Name;
use crate::fields::Fields;

/// The table starts with so many slots.
const LEAST_SLOTS: usize = 64;
const SEED: u64 = 0xff51_afd7_ed55_8ccd;
const K0: u64 = 0xc3a5_c85c_97cb_3127;
const K1: u64 = 0xb492_b66f_be98_f273;
const K2: u64 = 0x9ae1_6a3b_2f90_404f;
const K3: u64 = 0xc949_d7c7_509e_6557;
const K_MUL: u64 = 0x9ddf_ea08_eb38_2d69;

/// Returns keys and values in the order in which LLVM writes them. `pairs` has them as they were given.
pub fn in_llvm_order(pairs: Vec<(Name, Name)>) -> Vec<(Name, Name)> {
    // The table is never more than three quarters full.
    let size = LEAST_SLOTS.max((pairs.len() * 4 / 3 + 1).next_power_of_two());
    let mut table = vec![None; size];
    for (key, value) in pairs {
        let mut slot = hash(&key) as usize % size;
        let mut step = 1;
        while table[slot].is_some() {
            slot = (slot + step) % size;
            step += 1;
        }
        table[slot] = Some((key, value));
    }
    table.into_iter().flatten().collect()
}

/// Keys of more than 32 bytes, which no driver uses, just go somewhere.
fn hash(key: &[u8]) -> u64 {
    match key.len() {
        1..=3 => hash_up_to_3(key),
        4..=8 => hash_up_to_8(key),
        9..=16 => hash_up_to_16(key),
        17..=32 => hash_up_to_32(key),
        _ => K2 ^ SEED,
    }
}

fn spread(value: u64) -> u64 {
    value ^ (value >> 47)
}

fn mix(low: u64, high: u64) -> u64 {
    let first = spread((low ^ high).wrapping_mul(K_MUL));
    let second = spread((high ^ first).wrapping_mul(K_MUL));
    second.wrapping_mul(K_MUL)
}

fn hash_up_to_3(key: &[u8]) -> u64 {
    let first = u64::from(key[0]);
    let middle = u64::from(key[key.len() / 2]);
    let last = u64::from(key[key.len() - 1]);

    let low = (first + (middle << 8)).wrapping_mul(K2);
    let high = (key.len() as u64 + (last << 2)).wrapping_mul(K3);
    spread(low ^ high ^ SEED).wrapping_mul(K2)
}

fn hash_up_to_8(key: &[u8]) -> u64 {
    let first = u64::from(key.u32_at(0));
    let last = u64::from(key.u32_at(key.len() - 4));
    mix(key.len() as u64 + (first << 3), SEED ^ last)
}

fn hash_up_to_16(key: &[u8]) -> u64 {
    let first = key.u64_at(0);
    let last = key.u64_at(key.len() - 8);
    let rotated = last
        .wrapping_add(key.len() as u64)
        .rotate_right(key.len() as u32);
    mix(SEED ^ first, rotated) ^ last
}

fn hash_up_to_32(key: &[u8]) -> u64 {
    let first = key.u64_at(0).wrapping_mul(K1);
    let second = key.u64_at(8);
    let last = key.u64_at(key.len() - 8).wrapping_mul(K2);
    let before_last = key.u64_at(key.len() - 16).wrapping_mul(K0);

    let low = first
        .wrapping_sub(second)
        .rotate_right(43)
        .wrapping_add((last ^ SEED).rotate_right(30))
        .wrapping_add(before_last);
    let high = first
        .wrapping_add((second ^ K3).rotate_right(20))
        .wrapping_sub(last)
        .wrapping_add(key.len() as u64)
        .wrapping_add(SEED);
    mix(low, high)
}
