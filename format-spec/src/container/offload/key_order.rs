//! LLVM's packager writes an entry's keys in the order of a hash table. The same order gives the same bytes.

use crate::Name;
use crate::fields::Fields;

const SLOTS: usize = 64;
const SEED: u64 = 0xff51_afd7_ed55_8ccd;
const PRIMES: [u64; 4] = [
    0xc3a5_c85c_97cb_3127,
    0xb492_b66f_be98_f273,
    0x9ae1_6a3b_2f90_404f,
    0xc949_d7c7_509e_6557,
];

fn spread(value: u64) -> u64 {
    value ^ value >> 47
}

fn mix(low: u64, high: u64) -> u64 {
    const FACTOR: u64 = 0x9ddf_ea08_eb38_2d69;
    spread((high ^ spread((low ^ high).wrapping_mul(FACTOR))).wrapping_mul(FACTOR))
        .wrapping_mul(FACTOR)
}

/// The seeded CityHash of keys up to 32 bytes. Longer ones, which no driver uses, just go somewhere.
fn hash(key: &[u8]) -> u64 {
    let (end, len) = (key.len(), key.len() as u64);
    let sum = |terms: &[u64]| {
        terms
            .iter()
            .fold(0_u64, |sum, term| sum.wrapping_add(*term))
    };
    match end {
        1..=3 => {
            let [first, middle, last] = [0, end / 2, end - 1].map(|at| u64::from(key[at]));
            let mixed = (first + (middle << 8)).wrapping_mul(PRIMES[2])
                ^ (len + (last << 2)).wrapping_mul(PRIMES[3]);
            spread(mixed ^ SEED).wrapping_mul(PRIMES[2])
        }
        4..=8 => mix(
            len + (u64::from(key.u32_at(0)) << 3),
            SEED ^ u64::from(key.u32_at(end - 4)),
        ),
        9..=16 => {
            mix(
                SEED ^ key.u64_at(0),
                key.u64_at(end - 8)
                    .wrapping_add(len)
                    .rotate_right(len as u32),
            ) ^ key.u64_at(end - 8)
        }
        17..=32 => {
            let (a, b) = (key.u64_at(0).wrapping_mul(PRIMES[1]), key.u64_at(8));
            let (c, d) = (
                key.u64_at(end - 8).wrapping_mul(PRIMES[2]),
                key.u64_at(end - 16).wrapping_mul(PRIMES[0]),
            );
            let low = sum(&[
                a.wrapping_sub(b).rotate_right(43),
                (c ^ SEED).rotate_right(30),
                d,
            ]);
            mix(
                low,
                sum(&[
                    a,
                    (b ^ PRIMES[3]).rotate_right(20),
                    c.wrapping_neg(),
                    len,
                    SEED,
                ]),
            )
        }
        _ => PRIMES[2] ^ SEED,
    }
}

/// `pairs` in the order in which they were given.
pub fn in_llvm_order(pairs: Vec<(Name, Name)>) -> Vec<(Name, Name)> {
    let mut table = vec![None; SLOTS.max((pairs.len() * 4 / 3 + 1).next_power_of_two())];
    for pair in pairs {
        let (mut slot, mut step) = (hash(&pair.0) as usize % table.len(), 1);
        while table[slot].is_some() {
            (slot, step) = ((slot + step) % table.len(), step + 1);
        }
        table[slot] = Some(pair);
    }
    table.into_iter().flatten().collect()
}
