//! Law 5: an edit takes nothing from the GPUs that it is for, and leaves no GPU with half a library.

use proptest::prelude::*;
use proptest::sample::select;

use crate::driver::{self, GPUS, some_gpus};
use crate::fatbin::{Module, libraries, modules_in};
use crate::tool::{Scratch, cases};

fn loses_a_module(before: &[Module], after: &[Module], gpu: u32) -> bool {
    let mut pairs = before.iter().zip(after);
    pairs.any(|(old, new)| driver::load(old, gpu).is_some() && driver::load(new, gpu).is_none())
}

/// Checks that every GPU which can run some of the machine code has kept all of its modules.
pub fn assert_no_half_library(before: &[Module], after: &[Module]) {
    assert_eq!(before.len(), after.len());
    for gpu in GPUS {
        let starts = after
            .iter()
            .flatten()
            .any(|&code| driver::runs_natively(code, gpu));
        assert!(
            !starts || !loses_a_module(before, after, gpu),
            "sm_{gpu} in {after:?}"
        );
    }
}

fn passes(scratch: &Scratch, file: &str, gpu: u32) -> bool {
    scratch.status(&format!(
        "fatbundle verify --strict {file} --runs-on sm_{gpu}"
    )) == 0
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn thinning_takes_nothing_from_its_gpus(
        library in libraries(),
        gpus in some_gpus(),
        with_ptx in any::<bool>(),
    ) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        let suffix = if with_ptx { "+PTX" } else { "" };
        let names: Vec<String> = gpus.iter().map(|gpu| format!("sm_{gpu}{suffix}")).collect();
        let thin = format!("fatbundle thin --for {}", names.join(","));
        let before = &library.modules;

        let is_served = |&gpu: &u32| before.iter().any(|it| driver::load(it, gpu).is_some());
        if !gpus.iter().any(is_served) {
            prop_assert_eq!(scratch.status(&format!("{thin} a.so -o thin.so")), 2);
            prop_assert!(!scratch.path("thin.so").exists());
            return Ok(());
        }
        scratch.run(&format!("{thin} a.so -o thin.so"));
        let after = modules_in(&scratch.read("thin.so"));

        assert_no_half_library(before, &after);
        for &gpu in &gpus {
            for (old, new) in before.iter().zip(&after) {
                prop_assert_eq!(driver::load(old, gpu), driver::load(new, gpu));
                if with_ptx {
                    prop_assert_eq!(driver::best_ptx(old, gpu), driver::best_ptx(new, gpu));
                }
            }
        }
        scratch.run(&format!("{thin} thin.so -o again.so"));
        prop_assert!(scratch.read("again.so") == scratch.read("thin.so"));
    }

    #[test]
    fn a_thinned_file_passes_only_where_it_is_whole(
        library in libraries(),
        rounds in prop::collection::vec(some_gpus(), 1..3),
        other in select(&GPUS[..]),
    ) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        for gpus in &rounds {
            scratch.output(&format!("fatbundle thin a.so --for {} -o a.so", driver::list(gpus)));
        }
        let after = modules_in(&scratch.read("a.so"));

        for &gpu in rounds[0].iter().chain([&other]) {
            let is_whole = driver::is_whole_on(&library.modules, gpu)
                && !loses_a_module(&library.modules, &after, gpu);
            prop_assert_eq!(passes(&scratch, "a.so", gpu), is_whole, "sm_{} in {:?}", gpu, after);
        }
    }

    #[test]
    fn dropping_by_name_leaves_no_half_library(
        library in libraries(),
        option in select(&["--keep", "--drop"][..]),
        pattern in select(&["sm_8*", "sm_80", "sm_9*", "sm_1*", "sm_*0", "compute_*"][..]),
    ) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        if scratch.status(&format!("fatbundle thin a.so {option} {pattern} -o thin.so")) != 0 {
            prop_assert!(!scratch.path("thin.so").exists());
            return Ok(());
        }
        let after = modules_in(&scratch.read("thin.so"));
        assert_no_half_library(&library.modules, &after);
        prop_assert!(after.iter().all(|module| !module.is_empty()));
    }
}
