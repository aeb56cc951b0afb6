//! `ar`, beside the system's GNU `ar`, on seeded random cases.

use fastrand::Rng;

use crate::scratch::Scratch;

/// The files to archive. The first two are namesakes.
const FILES: [&str; 7] = [
    "a.o",
    "sub/a.o",
    "a_rather_long_member_name.o",
    "b.o",
    "k1om.o",
    "notes.txt",
    "fifteen_chars.o",
];

/// A key that stands here twice is chosen twice as often.
const KEYS: [&str; 16] = [
    "r", "r", "rs", "rS", "q", "q", "qs", "d", "d", "dN", "m", "s", "ra", "rb", "ma", "mi",
];

/// A command for `ar`, without the archive's name.
struct Step {
    key: &'static str,
    /// The count or the neighbour that the modifier needs.
    operand: String,
    members: Vec<&'static str>,
}

impl Step {
    fn random(random: &mut Rng) -> Self {
        let key = random.choice(KEYS).unwrap();
        let operand = match key {
            "dN" => random.usize(1..3).to_string(),
            "ra" | "rb" | "ma" | "mi" => random.choice(FILES).unwrap().replace("sub/", ""),
            _ => String::new(),
        };

        // GNU ar drops the new contents of a member that is already in the place asked for, so the
        // namesakes stay out of that.
        let files = match key {
            "ra" | "rb" => &FILES[2..],
            _ => &FILES[..],
        };
        let mut members = Vec::new();
        if key != "s" {
            for _ in 0..random.usize(1..4) {
                members.push(*random.choice(files).unwrap());
            }
        }
        Self {
            key,
            operand,
            members,
        }
    }

    fn command(&self, archive: &str) -> String {
        let members = self.members.join(" ");
        format!("ar {}D {} {archive} {members}", self.key, self.operand)
    }
}

fn folder_with_files() -> Scratch {
    let scratch = Scratch::default();
    scratch.copy("host/x86_64.o", "a.o");
    scratch.copy("mic/pmgrid.o", "sub/a.o");
    scratch.copy("sycl/scale.o", "a_rather_long_member_name.o");
    scratch.copy("host/i386.o", "b.o");
    scratch.copy("mic/tripleMIC.o", "k1om.o");
    scratch.write("notes.txt", "odd.\n");
    scratch.write("common.c", "int common; __attribute__((weak)) int weak;\n");
    scratch.run(0, "gcc -fcommon -c common.c -o fifteen_chars.o");
    scratch
}

#[test]
fn any_sequence_of_operations_gives_the_bytes_that_gnu_ar_gives() {
    let scratch = folder_with_files();
    scratch.run(0, "ar rcD first.a a.o");

    for seed in 0..25 {
        let mut random = Rng::with_seed(seed);
        scratch.write("gnu.a", scratch.read("first.a"));
        scratch.write("ours.a", scratch.read("first.a"));

        for _ in 0..12 {
            let step = Step::random(&mut random);
            let command = format!("fatbundle {}", step.command("ours.a"));
            let theirs = scratch.output(&step.command("gnu.a")).status;
            let ours = scratch.output(&command).status;

            assert_eq!(ours.success(), theirs.success(), "seed {seed}, {command}");
            assert!(
                scratch.read("gnu.a") == scratch.read("ours.a"),
                "seed {seed}, {command}: {:?} / {:?}",
                scratch.run(0, "ar t gnu.a"),
                scratch.run(0, "ar t ours.a")
            );
        }
    }
}
