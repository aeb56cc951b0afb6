//! Laws 1 and 5 for `thin --used`: the kernels of the profile stay, and `verify` finds all others.

use proptest::prelude::*;
use proptest::sample::select;

use crate::fatbin::{Code, libraries};
use crate::tool::{Scratch, cases};

/// The kernels of each generated cubin, as a profiler prints them.
const KERNELS: [&str; 2] = ["scale", "shift(int*, int)"];

/// Returns the status of `diff` for the H100's code of one of them, which is 0 where it is the same.
fn difference(scratch: &Scratch, kernel: &str) -> i32 {
    let name = kernel.split('(').next().unwrap();
    scratch.status(&format!(
        "fatbundle diff a.so slim.so --target sm_90 --kernel {name}"
    ))
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn the_kernels_of_a_profile_stay_and_no_other_passes(
        mut library in libraries(),
        used in select(&[0, 1][..]),
    ) {
        for module in &mut library.modules {
            module.retain(|code| !matches!(code, Code::Cubin(90) | Code::Specific(90)));
            module.push(Code::Cubin(90));
        }
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        scratch.write("used.txt", KERNELS[used]);
        scratch.write("other.txt", KERNELS[1 - used]);
        scratch.run("fatbundle thin a.so --for h100 --used used.txt -o slim.so");

        prop_assert_eq!(difference(&scratch, KERNELS[used]), 0);
        prop_assert_eq!(difference(&scratch, KERNELS[1 - used]), 1);
        prop_assert_eq!(scratch.status("fatbundle verify slim.so --runs-on h100 --used used.txt"), 0);
        prop_assert_eq!(scratch.status("fatbundle verify slim.so --runs-on h100 --used other.txt"), 1);
    }
}
