//! The rows for very many entries, and for entries in an awkward order.

use super::case::{Group, Growth, Job, Run};
use super::workloads::Workload;

/// Returns the rows that show how time grows with the number of entries.
pub fn growths() -> Group<Growth> {
    let with_new = "head -n 12501 all; tac new; tail -n +12502 all";
    let rows = vec![
        archiver("ADDLIB", "-M < addlib.mri", "tac all"),
        archiver(
            "ar d of every second",
            "d out/x.a @odd",
            "sed -n '2~2p' all",
        ),
        archiver("ar ra", "ra 012500.o out/x.a @new", with_new),
        growth("size of empty images", 30_000, size_of_empty_images),
        growth("thin, images from last to first", 205, thin_reversed_images),
    ];
    Group::new("entries", rows)
}

fn growth(name: &'static str, count: usize, job: impl Fn(usize) -> Job) -> Growth {
    Growth {
        name,
        base: job(count),
        tenfold: job(10 * count),
        most_mib: None,
    }
}

/// `expected` is a script that prints the members which the archive must then have, in order.
fn archiver(name: &'static str, arguments: &str, expected: &str) -> Growth {
    let run = Run::new(
        format!("sh -c \"ln empty.a out/x.a && exec $FATBUNDLE ar {arguments}\""),
        format!("cmp <(llvm-ar-22 t out/x.a) <({expected})"),
    );
    growth(name, 25_000, |count| Job {
        workload: Workload::EmptyMembers(count),
        run: run.clone(),
    })
}

fn size_of_empty_images(count: usize) -> Job {
    let check = format!("[ $(jq '.files[0].targets[0].images' stdout) = {count} ]");
    Job {
        workload: Workload::EmptyImages(count),
        run: Run::new("$FATBUNDLE size --json packed", check),
    }
}

fn thin_reversed_images(count: usize) -> Job {
    let check = "images() {
            $FATBUNDLE list --json --hash $1 | jq -c '.files[0].images[] | [.target, .sha256]'
        }
        images out/x > left
        cmp left <(images packed | sed 1d)
        [ -s left ]";
    Job {
        workload: Workload::ReversedImages(count),
        run: Run::new("$FATBUNDLE thin packed --drop gfx1000 -o out/x", check),
    }
}
