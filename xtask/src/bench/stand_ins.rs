//! The rows for the bundler and the archiver.

use super::case::{Case, Growth, Run};
use super::workloads::{MEMBER_TARGET, Workload, target};

const MIB: usize = 1 << 20;

fn bundler(
    name: &'static str,
    workload: Workload,
    arguments: &str,
    floor: &str,
    check: &str,
    aim: f64,
) -> Case {
    let run = |start: &str| Run::new(format!("{start}clang-offload-bundler {arguments}"), check);
    let peers = [
        ("LLVM 22", "$LLVM/bin/"),
        ("LLVM 19", "$LLVM19/bin/"),
        ("Intel", "$INTEL/"),
    ];
    Case {
        name,
        workload,
        ours: run("$FATBUNDLE "),
        peers: peers.map(|(peer, folder)| (peer, run(folder))).into(),
        floor: Some(floor.into()),
        aim,
        most_mib: Some(if name.starts_with("compressed") {
            256
        } else {
            64
        }),
    }
}

fn images(count: usize, size: usize) -> Vec<Case> {
    let workload = Workload::Images(count, size);
    let case = |name, arguments: &str, floor: &str, check: &str, aim| {
        bundler(name, workload, arguments, floor, check, aim)
    };
    let all = String::from_iter(
        (0..count).map(|number| format!(" -targets={} -output=out/d{number}", target(number))),
    );
    let (last, last_file) = (target(count - 1), format!("d{}", count - 1));
    let holds_last = &format!(
        "$FATBUNDLE extract out/fat --target {last} -o out/back > /dev/null; cmp out/back/[0-9]* {last_file}"
    );
    let lists_all = &format!("[ $(grep -c gfx stdout) = {count} ]");
    let all_equal = "cmp <(cd out; cksum d[0-9]*) <(cksum d[0-9]*)";
    let cat = "sh -c 'cat d[0-9]* > out/all'";
    vec![
        case(
            "bundle into an object",
            "-type=o @images.rsp -output=out/fat",
            cat,
            holds_last,
            6.0,
        ),
        case(
            "list",
            "-type=o -list -input=fat.o",
            "true",
            lists_all,
            100.0,
        ),
        case(
            "unbundle one",
            &format!("-type=o -unbundle -input=fat.o -targets={last} -output=out/one"),
            &format!("cp {last_file} out/one"),
            &format!("cmp out/one {last_file}"),
            15.0,
        ),
        case(
            "unbundle all",
            &format!("-type=o -unbundle -input=fat.o{all}"),
            cat,
            all_equal,
            3.0,
        ),
        case(
            "compressed: bundle",
            "-type=bc -compress @images.rsp -output=out/fat",
            "sh -c 'cat d[0-9]* | zstd -q -3 -T0 --long=27 -o out/all'",
            holds_last,
            2.5,
        ),
        case(
            "compressed: list",
            "-type=bc -list -input=packed",
            "true",
            lists_all,
            100.0,
        ),
        case(
            "compressed: unbundle all",
            &format!("-type=bc -unbundle -input=packed{all}"),
            "sh -c 'tail -c +25 packed | zstd -q -d -o out/all'",
            all_equal,
            1.5,
        ),
    ]
}

fn library(count: usize) -> Vec<Case> {
    let workload = Workload::Library(count);
    let one_target =
        format!("-type=a -unbundle -input=lib.a -targets={MEMBER_TARGET} -output=out/one.a");
    let floor = format!("dd if=lib.a of=out/one.a bs=17000 count={count} status=none");
    let check = format!(
        "[ $(llvm-ar-22 t out/one.a | wc -l) = {count} ]
        [ $(llvm-nm-22 --print-armap out/one.a | grep -c ' in ') = {count} ]"
    );
    let run = |start: &str| {
        Run::new(
            format!("{start} out/lib.a @members.rsp"),
            "cmp out/lib.a lib.a",
        )
    };
    let archive = Case {
        name: "ar rcs",
        workload,
        ours: run("$FATBUNDLE ar rcs"),
        peers: vec![
            ("llvm-ar 22", run("llvm-ar-22 rcsD")),
            ("llvm-ar 19", run("llvm-ar-19 rcsD")),
            ("GNU ar", run("ar rcsD")),
        ],
        floor: Some("sh -c 'xargs cat < members.rsp > out/all'".into()),
        aim: 1.3,
        most_mib: Some(64),
    };
    vec![
        bundler(
            "one target's archive",
            workload,
            &one_target,
            &floor,
            &check,
            2.5,
        ),
        archive,
    ]
}

pub fn cases() -> Vec<(&'static str, Vec<Case>)> {
    let mut small = images(2, 16 << 10);
    small.truncate(2);
    (small[0].aim, small[1].aim) = (2.5, 2.0);
    vec![
        ("small", small),
        ("large", images(8, 32 * MIB)),
        ("library", library(2000)),
    ]
}

pub fn growths() -> Vec<(&'static str, Vec<Growth>)> {
    let pairs = |base: Vec<Case>, tenfold: Vec<Case>, of_payload: bool| {
        let growth = |(base, tenfold): (Case, Case)| Growth {
            name: base.name,
            most_mib: base.most_mib.filter(|_| of_payload),
            runs: [base, tenfold].map(|case| (case.workload, case.ours)),
        };
        base.into_iter()
            .zip(tenfold)
            .filter(|(case, _)| !(of_payload && case.name.contains("list")))
            .map(growth)
            .collect()
    };
    vec![
        ("members", pairs(library(2000), library(20_000), false)),
        (
            "images",
            pairs(images(200, 16 << 10), images(2000, 16 << 10), false),
        ),
        (
            "payload",
            pairs(images(8, 32 * MIB), images(8, 320 * MIB), true),
        ),
    ]
}
