//! The rows for the bundler and the archiver.

use super::case::{Case, Group, Growth, Job, Peer, Run};
use super::workloads::{MEMBER_TARGET, Workload, target};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Each real bundler, and the folder that it lies in.
const BUNDLERS: [(&str, &str); 3] = [
    ("LLVM 22", "$LLVM/bin"),
    ("LLVM 19", "$LLVM19/bin"),
    ("Intel", "$INTEL"),
];

/// Each real archiver, and its program.
const ARCHIVERS: [(&str, &str); 3] = [
    ("llvm-ar 22", "llvm-ar-22"),
    ("llvm-ar 19", "llvm-ar-19"),
    ("GNU ar", "ar"),
];

/// Returns the rows that compare the stand-ins with their originals.
pub fn cases() -> Vec<Group<Case>> {
    let mut small = image_cases(2, 16 * KIB);
    small.truncate(2);
    small[0].aim = 2.5;
    small[1].aim = 2.0;
    vec![
        Group::new("small", small),
        Group::new("large", image_cases(8, 32 * MIB)),
        Group::new("library", library_cases(2000)),
    ]
}

/// Returns the rows that show how the stand-ins' time and memory grow.
pub fn growths() -> Vec<Group<Growth>> {
    let mut members = Vec::new();
    for (base, tenfold) in library_cases(2000).into_iter().zip(library_cases(20_000)) {
        members.push(growth(base, tenfold, None));
    }

    let mut images = Vec::new();
    let more_images = image_cases(2000, 16 * KIB);
    for (base, tenfold) in image_cases(200, 16 * KIB).into_iter().zip(more_images) {
        images.push(growth(base, tenfold, None));
    }

    let mut payload = Vec::new();
    let larger_images = image_cases(8, 320 * MIB);
    for (base, tenfold) in image_cases(8, 32 * MIB).into_iter().zip(larger_images) {
        // A listing reads no payload.
        if !base.name.contains("list") {
            let most_mib = Some(base.most_mib);
            payload.push(growth(base, tenfold, most_mib));
        }
    }

    vec![
        Group::new("members", members),
        Group::new("images", images),
        Group::new("payload", payload),
    ]
}

fn growth(base: Case, tenfold: Case, most_mib: Option<u64>) -> Growth {
    Growth {
        name: base.name,
        base: Job {
            workload: base.workload,
            run: base.ours,
        },
        tenfold: Job {
            workload: tenfold.workload,
            run: tenfold.ours,
        },
        most_mib,
    }
}

/// A job that every bundler does with the same arguments.
struct BundlerJob {
    name: &'static str,
    arguments: String,
    floor: String,
    check: String,
    aim: f64,
}

impl BundlerJob {
    fn into_case(self, workload: Workload) -> Case {
        let command = format!("clang-offload-bundler {}", self.arguments);
        let mut peers = Vec::new();
        for (name, folder) in BUNDLERS {
            peers.push(Peer::new(name, format!("{folder}/{command}"), &self.check));
        }

        let is_compressed = self.name.starts_with("compressed");
        Case {
            name: self.name,
            workload,
            ours: Run::new(format!("$FATBUNDLE {command}"), self.check),
            peers,
            floor: Some(self.floor),
            aim: self.aim,
            most_mib: if is_compressed { 256 } else { 64 },
        }
    }
}

/// Returns the cases for `count` images of `size` bytes, which are the files `d0`, `d1` and so on.
fn image_cases(count: usize, size: usize) -> Vec<Case> {
    let mut all_outputs = String::new();
    for number in 0..count {
        all_outputs += &format!(" -targets={} -output=out/d{number}", target(number));
    }
    let last_target = target(count - 1);
    let last_file = format!("d{}", count - 1);

    let holds_last = format!(
        "$FATBUNDLE extract out/fat --target {last_target} -o out/back > /dev/null
        cmp out/back/[0-9]* {last_file}"
    );
    let lists_all = format!("[ $(grep -c gfx stdout) = {count} ]");
    let all_equal = "cmp <(cd out; cksum d[0-9]*) <(cksum d[0-9]*)";
    let concatenate = "sh -c 'cat d[0-9]* > out/all'";

    let jobs = [
        BundlerJob {
            name: "bundle into an object",
            arguments: "-type=o @images.rsp -output=out/fat".into(),
            floor: concatenate.into(),
            check: holds_last.clone(),
            aim: 6.0,
        },
        BundlerJob {
            name: "list",
            arguments: "-type=o -list -input=fat.o".into(),
            floor: "true".into(),
            check: lists_all.clone(),
            aim: 100.0,
        },
        BundlerJob {
            name: "unbundle one",
            arguments: format!(
                "-type=o -unbundle -input=fat.o -targets={last_target} -output=out/one"
            ),
            floor: format!("cp {last_file} out/one"),
            check: format!("cmp out/one {last_file}"),
            aim: 15.0,
        },
        BundlerJob {
            name: "unbundle all",
            arguments: format!("-type=o -unbundle -input=fat.o{all_outputs}"),
            floor: concatenate.into(),
            check: all_equal.into(),
            aim: 3.0,
        },
        BundlerJob {
            name: "compressed: bundle",
            arguments: "-type=bc -compress @images.rsp -output=out/fat".into(),
            floor: with_md5("cat d[0-9]* | zstd -q -3 -T0 --long=27 -o out/all"),
            check: holds_last,
            aim: 2.5,
        },
        BundlerJob {
            name: "compressed: list",
            arguments: "-type=bc -list -input=packed".into(),
            floor: "true".into(),
            check: lists_all,
            aim: 100.0,
        },
        BundlerJob {
            name: "compressed: unbundle all",
            arguments: format!("-type=bc -unbundle -input=packed{all_outputs}"),
            floor: with_md5("tail -c +25 packed | zstd -q -d -o out/all"),
            check: all_equal.into(),
            aim: 1.5,
        },
    ];
    let workload = Workload::Images { count, size };
    jobs.into_iter()
        .map(|job| job.into_case(workload))
        .collect()
}

/// Runs `script` beside the MD5 of the images, which a compressed bundle's header holds.
fn with_md5(script: &str) -> String {
    format!("sh -c 'openssl md5 d[0-9]* & {script}; wait'")
}

/// Returns the cases for a library of `count` members.
fn library_cases(count: usize) -> Vec<Case> {
    let workload = Workload::Library(count);
    let unbundle = BundlerJob {
        name: "one target's archive",
        arguments: format!(
            "-type=a -unbundle -input=lib.a -targets={MEMBER_TARGET} -output=out/one.a"
        ),
        floor: format!("dd if=lib.a of=out/one.a bs=17000 count={count} status=none"),
        check: format!(
            "[ $(llvm-ar-22 t out/one.a | wc -l) = {count} ]
            [ $(llvm-nm-22 --print-armap out/one.a | grep -c ' in ') = {count} ]"
        ),
        aim: 2.5,
    };

    let files = "out/lib.a @members.rsp";
    let check = "cmp out/lib.a lib.a";
    let mut peers = Vec::new();
    for (name, program) in ARCHIVERS {
        peers.push(Peer::new(name, format!("{program} rcsD {files}"), check));
    }
    let archive = Case {
        name: "ar rcs",
        workload,
        ours: Run::new(format!("$FATBUNDLE ar rcs {files}"), check),
        peers,
        floor: Some("sh -c 'xargs cat < members.rsp > out/all'".into()),
        aim: 1.3,
        most_mib: 64,
    };
    vec![unbundle.into_case(workload), archive]
}
