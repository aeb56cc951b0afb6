//! The rows for very many entries, and for entries in an awkward order.

use super::case::{Growth, Run};
use super::workloads::Workload;

fn growth(name: &'static str, base: usize, at: impl Fn(usize) -> (Workload, Run)) -> Growth {
    Growth {
        name,
        runs: [base, 10 * base].map(at),
        most_mib: None,
    }
}

/// `expected` prints the members that the archive must then have, in order.
fn archiver(name: &'static str, arguments: &str, expected: &str) -> Growth {
    let run = Run::new(
        format!("sh -c \"ln empty.a out/x.a && exec $FATBUNDLE ar {arguments}\""),
        format!("cmp <(llvm-ar-22 t out/x.a) <({expected})"),
    );
    growth(name, 25_000, |count| {
        (Workload::EmptyMembers(count), run.clone())
    })
}

pub fn growths() -> Vec<Growth> {
    vec![
        archiver("ADDLIB", "-M < addlib.mri", "tac all"),
        archiver(
            "ar d of every second",
            "d out/x.a @odd",
            "sed -n '2~2p' all",
        ),
        archiver(
            "ar ra",
            "ra 012500.o out/x.a @new",
            "head -n 12501 all; tac new; tail -n +12502 all",
        ),
        growth("size of empty images", 30_000, |count| {
            let check = format!("[ $(jq '.files[0].targets[0].images' stdout) = {count} ]");
            (
                Workload::EmptyImages(count),
                Run::new("$FATBUNDLE size --json packed", check),
            )
        }),
        growth("thin, images from last to first", 205, |count| {
            let images = "images() { $FATBUNDLE list --json --hash $1 | jq -c '.files[0].images[] | [.target, .sha256]'; }";
            let check = format!(
                "{images}; images out/x > left; cmp left <(images packed | sed 1d); [ -s left ]"
            );
            (
                Workload::ReversedImages(count),
                Run::new("$FATBUNDLE thin packed --drop gfx1000 -o out/x", check),
            )
        }),
    ]
}
