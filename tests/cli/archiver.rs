//! `ar`, beside the system's GNU `ar`, on seeded random cases.

use fastrand::Rng;

use crate::scratch::Scratch;

#[test]
fn any_sequence_of_operations_gives_the_bytes_that_gnu_ar_gives() {
    let files = [
        "a.o",
        "sub/a.o",
        "a_rather_long_member_name.o",
        "b.o",
        "k1om.o",
        "notes.txt",
        "fifteen_chars.o",
    ];
    let scratch = Scratch::default();
    let samples = [
        "host/x86_64.o",
        "mic/pmgrid.o",
        "sycl/scale.o",
        "host/i386.o",
        "mic/tripleMIC.o",
    ];
    samples
        .into_iter()
        .zip(files)
        .for_each(|(sample, name)| scratch.copy(sample, name));
    scratch.write("notes.txt", "odd.\n");
    scratch.write("common.c", "int common; __attribute__((weak)) int weak;\n");
    scratch.run(0, "gcc -fcommon -c common.c -o fifteen_chars.o");
    scratch.run(0, "ar rcD first.a a.o");
    for seed in 0..25 {
        let mut random = Rng::with_seed(seed);
        for archive in ["gnu.a", "ours.a"] {
            scratch.write(archive, scratch.read("first.a"));
        }
        for _ in 0..12 {
            let key = random
                .choice([
                    "r", "r", "rs", "rS", "q", "q", "qs", "d", "d", "dN", "m", "s", "ra", "rb",
                    "ma", "mi",
                ])
                .unwrap();
            let operand = match key.chars().nth(1) {
                Some('N') => random.usize(1..3).to_string(),
                Some('a' | 'b' | 'i') => random.choice(files).unwrap().replace("sub/", ""),
                _ => String::new(),
            };
            // GNU ar drops the new contents of a member that is already in the place asked for,
            // so the two `a.o` stay out of that.
            let files = &files[if matches!(key, "ra" | "rb") { 2 } else { 0 }..];
            let members: Vec<&str> = (0..if key == "s" { 0 } else { random.usize(1..4) })
                .map(|_| *random.choice(files).unwrap())
                .collect();
            let step = |archive| format!("ar {key}D {operand} {archive} {}", members.join(" "));
            let theirs = scratch.output(&step("gnu.a")).status.success();
            let ours = scratch
                .output(&format!("fatbundle {}", step("ours.a")))
                .status
                .success();
            assert_eq!(ours, theirs, "seed {seed}, {}", step("ours.a"));
            assert!(
                scratch.read("gnu.a") == scratch.read("ours.a"),
                "seed {seed}, {}: {:?} / {:?}",
                step("ours.a"),
                scratch.run(0, "ar t gnu.a"),
                scratch.run(0, "ar t ours.a")
            );
        }
    }
}
