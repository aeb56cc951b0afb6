//! What stays the same in a kernel's name from one build to the next.

use fatbundle_format::Name;

use crate::kernels::names;
use crate::wording::demangle;

/// A word with this many hexadecimal digits is a hash, or a version such as `200802`.
const SHORTEST_HASH: usize = 6;

/// Returns the function or template that `kernel` is an instance of, without hashes and versions.
pub(super) fn lasting(kernel: &Name) -> String {
    let template = names::template(&demangle(kernel));
    let mut lasting = String::new();
    for word in template.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()) {
        let letters = word.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        if is_hash(letters, &template) {
            lasting.push('*');
            lasting += &word[letters.len()..];
        } else {
            lasting += word;
        }
    }
    lasting
}

/// An OpenMP kernel is named after the ids of its source file, and the line of its region.
fn is_hash(word: &str, name: &str) -> bool {
    let is_hexadecimal = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    if name.starts_with("__omp_offloading_") {
        let is_line = word
            .strip_prefix('l')
            .is_some_and(|it| it.parse::<u32>().is_ok());
        return is_line || (is_hexadecimal && has_digit);
    }
    is_hexadecimal && has_digit && word.len() >= SHORTEST_HASH
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_builds_of_a_kernel_have_one_name() {
        for builds in [
            ["_Z4gemmIfLi128EEvPT_", "_Z4gemmIdLi64EEvPT_"],
            ["_ZN10CUB_2008024sortEv", "_ZN10CUB_3000014sortEv"],
            [
                "__nv_static_25__0a1b2c3d_4_k_cu_11aa22bb__Z4fillPi",
                "_Z4fillPi",
            ],
            [
                "__omp_offloading_fe00_98c027_sum_l4",
                "__omp_offloading_803_1a2b_sum_l17",
            ],
        ] {
            assert_eq!(lasting(&builds[0].into()), lasting(&builds[1].into()));
        }
        assert_ne!(lasting(&"gemm_128".into()), lasting(&"gemm_256".into()));
    }
}
