//! Laws 5 and 6 for `split`: any set of companions gives what `thin` keeps, and never half a library.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::driver::{self, GPUS};
use crate::fatbin::{Code, Library, Module, libraries, modules_in};
use crate::tool::{Scratch, cases, of_all_files};

/// A GPU that only PTX can serve.
const LATER_GPU: u32 = 900;

/// One to three groups, of which the first may have two GPUs.
fn groups() -> impl Strategy<Value = Vec<Vec<u32>>> {
    let gpus = subsequence(&GPUS[..], 1..4).prop_shuffle();
    (gpus, any::<bool>()).prop_map(|(gpus, has_pair)| {
        let (first, rest) = gpus.split_at(if has_pair { gpus.len().min(2) } else { 1 });
        let mut groups = vec![first.to_vec()];
        groups.extend(rest.iter().map(|&gpu| vec![gpu]));
        groups
    })
}

fn linked_libraries() -> impl Strategy<Value = Library> {
    libraries().prop_map(|library| Library {
        is_linked: true,
        ..library
    })
}

fn serves(modules: &[Module], gpu: u32) -> bool {
    modules.iter().any(|it| driver::load(it, gpu).is_some())
}

fn loses_a_module(before: &[Module], after: &[Module], gpu: u32) -> bool {
    let mut pairs = before.iter().zip(after);
    pairs.any(|(old, new)| driver::load(old, gpu).is_some() && driver::load(new, gpu).is_none())
}

/// Installs the host with these companions alone, and returns the modules that its wrappers lead to.
fn registered(scratch: &Scratch, companions: &[&str]) -> Vec<Module> {
    let _ = fs::remove_dir_all(scratch.path("installed"));
    fs::create_dir(scratch.path("installed")).unwrap();
    for path in companions.iter().chain(&["out/a.so"]) {
        let installed = path.replace("out/", "installed/");
        fs::hard_link(scratch.path(path), scratch.path(&installed)).unwrap();
    }
    let output = scratch.output("./registered installed/a.so");
    assert!(output.status.success());
    modules_in(&output.stdout)
}

/// Returns each of the `original` modules with the code that any of these `thinned` forms has.
fn united(original: &[Module], thinned: &[&Vec<Module>]) -> Vec<Module> {
    let mut modules = original.to_vec();
    for (position, module) in modules.iter_mut().enumerate() {
        let kept: BTreeSet<&Code> = thinned.iter().flat_map(|it| &it[position]).collect();
        module.retain(|code| kept.contains(code));
    }
    modules
}

fn assert_no_half_library(before: &[Module], after: &[Module], has_only_the_last: bool) {
    for gpu in GPUS.into_iter().chain([LATER_GPU]) {
        let mut code = after.iter().flatten();
        let starts = code.any(|&code| driver::runs_natively(code, gpu))
            || (has_only_the_last && serves(after, gpu));
        assert!(
            !starts || !loses_a_module(before, after, gpu),
            "sm_{gpu} in {after:?}"
        );
    }
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn every_set_of_companions_gives_what_thinning_keeps(
        library in linked_libraries(),
        groups in groups(),
    ) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        let before = &library.modules;
        let options: Vec<String> = groups.iter().map(|it| format!("--for {}", driver::list(it))).collect();
        let split = format!("fatbundle split a.so --optional {} -o out", options.join(" "));
        if !groups.iter().all(|group| group.iter().any(|&gpu| serves(before, gpu))) {
            prop_assert_eq!(scratch.status(&split), 2);
            prop_assert!(!scratch.path("out").exists());
            return Ok(());
        }

        let report = scratch.json(&split);
        let listed = report["companions"].as_array().unwrap();
        let paths: Vec<&str> = listed.iter().map(|it| it["path"].as_str().unwrap()).collect();
        let mut thinned = Vec::new();
        for option in &options {
            scratch.run(&format!("fatbundle thin a.so {option} -o thin.so"));
            thinned.push(modules_in(&scratch.read("thin.so")));
        }
        let source = xtask::repository().join("testdata/src/registered.c");
        scratch.write("registered.c", fs::read(source).unwrap());
        scratch.run("cc registered.c -o registered -ldl");

        for set in 0..1_usize << paths.len() {
            let chosen: Vec<usize> = (0..paths.len()).filter(|it| set >> it & 1 == 1).collect();
            let files: Vec<&str> = chosen.iter().map(|&it| paths[it]).collect();
            let after = registered(&scratch, &files);
            assert_no_half_library(before, &after, chosen == [groups.len()]);

            if chosen.len() == paths.len() {
                prop_assert_eq!(&after, before);
            } else if !chosen.contains(&groups.len()) {
                let forms: Vec<_> = chosen.iter().map(|&it| &thinned[it]).collect();
                prop_assert_eq!(&after, &united(before, &forms));
            }
            let listing = scratch.json("fatbundle list installed");
            let count: usize = after.iter().map(Vec::len).sum();
            prop_assert_eq!(of_all_files(&listing, "images").len(), count);
        }

        scratch.run("fatbundle repair out/a.so --from out -o joined.so");
        let joined = scratch.output("./registered ./joined.so").stdout;
        prop_assert!(joined == scratch.output("./registered ./a.so").stdout);
    }
}
