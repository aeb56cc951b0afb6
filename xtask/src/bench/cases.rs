//! What is measured, beside what, and which result is aimed at.

use super::workloads::{MEMBER_TARGET, Workload, target};

const MIB: usize = 1 << 20;

/// Commands are in Bash's syntax, and run in the workload's folder. They write only below `out/`.
#[derive(Clone)]
pub struct Case {
    pub name: &'static str,
    pub workload: Workload,
    pub ours: String,
    pub peers: Vec<(&'static str, String)>,
    /// The least that any tool could do.
    pub floor: Option<String>,
    /// Succeeds when the output is right. What the command printed is in `stdout`.
    pub check: String,
    /// How many times faster than the best peer.
    pub aim: f64,
    pub most_mib: u64,
}

/// One command on a workload, and on one ten times its size.
pub struct Growth {
    pub name: &'static str,
    pub cases: [Case; 2],
    /// Whether it is the payload that grows, so that memory must not. Otherwise it is time that is limited.
    pub of_payload: bool,
}

fn bundler(name: &'static str, workload: Workload, arguments: &str, floor: &str, check: &str, aim: f64) -> Case {
    let tools = [("LLVM 22", "$LLVM/bin"), ("LLVM 19", "$LLVM19/bin"), ("Intel", "$INTEL")];
    Case {
        name,
        workload,
        ours: format!("$FATBUNDLE clang-offload-bundler {arguments}"),
        peers: tools.map(|(peer, folder)| (peer, format!("{folder}/clang-offload-bundler {arguments}"))).into(),
        floor: Some(floor.into()),
        check: check.into(),
        aim,
        most_mib: if arguments.contains("compress") || arguments.contains("packed") { 256 } else { 64 },
    }
}

fn image_cases(count: usize, size: usize) -> Vec<Case> {
    let workload = Workload::Images(count, size);
    let case =
        |name, arguments: &str, floor: &str, check: &str, aim| bundler(name, workload, arguments, floor, check, aim);
    let all = (0..count)
        .map(|number| format!("-targets={} -output=out/d{number}", target(number)))
        .collect::<Vec<_>>()
        .join(" ");
    let (last, last_file) = (target(count - 1), format!("d{}", count - 1));
    let holds_last = |file_type| {
        format!(
            "$FATBUNDLE extract out/fat --target {last} -o out/{file_type} > /dev/null; cmp out/{file_type}/[0-9]* {last_file}"
        )
    };
    let (lists_all, all_equal) =
        (format!("[ $(grep -c gfx stdout) = {count} ]"), "for f in d[0-9]*; do cmp $f out/$f; done");
    let cat = "sh -c 'cat d[0-9]* > out/all'";
    vec![
        case("bundle into an object", "-type=o @images.rsp -output=out/fat", cat, &holds_last("o"), 6.0),
        case("list", "-type=o -list -input=fat.o", "true", &lists_all, 100.0),
        case(
            "unbundle one",
            &format!("-type=o -unbundle -input=fat.o -targets={last} -output=out/one"),
            &format!("cp {last_file} out/one"),
            &format!("cmp out/one {last_file}"),
            15.0,
        ),
        case("unbundle all", &format!("-type=o -unbundle -input=fat.o {all}"), cat, all_equal, 3.0),
        case(
            "compressed: bundle",
            "-type=bc -compress @images.rsp -output=out/fat",
            "sh -c 'cat d[0-9]* | zstd -q -3 -T0 --long=27 -o out/all'",
            &holds_last("bc"),
            2.5,
        ),
        case("compressed: list", "-type=bc -list -input=packed", "true", &lists_all, 100.0),
        case(
            "compressed: unbundle all",
            &format!("-type=bc -unbundle -input=packed {all}"),
            "sh -c 'tail -c +25 packed | zstd -q -d -o out/all'",
            all_equal,
            1.5,
        ),
    ]
}

fn library_cases(count: usize) -> Vec<Case> {
    let workload = Workload::Library(count);
    let one_target = format!("-type=a -unbundle -input=lib.a -targets={MEMBER_TARGET} -output=out/one.a");
    let floor = format!("dd if=lib.a of=out/one.a bs=17000 count={count} status=none");
    let check = format!(
        "[ $(ar t out/one.a | wc -l) = {count} ]; [ $(llvm-nm-22 --print-armap out/one.a | grep -c ' in ') = {count} ]"
    );
    let archive = Case {
        name: "ar rcs",
        workload,
        ours: "$FATBUNDLE ar rcs out/lib.a @members.rsp".into(),
        peers: [("llvm-ar 22", "llvm-ar-22"), ("llvm-ar 19", "llvm-ar-19"), ("GNU ar", "ar")]
            .map(|(peer, program)| (peer, format!("{program} rcsD out/lib.a @members.rsp")))
            .into(),
        floor: Some("sh -c 'xargs cat < members.rsp > out/all'".into()),
        check: "cmp out/lib.a lib.a".into(),
        aim: 1.3,
        most_mib: 64,
    };
    vec![bundler("one target's archive", workload, &one_target, &floor, &check, 2.5), archive]
}

fn shipped_cases() -> Vec<Case> {
    let case = |name, ours: String, peer, check: &str, aim| Case {
        name,
        workload: Workload::Shipped,
        ours,
        peers: vec![peer],
        floor: None,
        check: check.into(),
        aim,
        most_mib: 64,
    };
    let windows = "$TOOLCHAINS/dpnp-windows/dpnp/tensor/_tensor_linalg_impl*.pyd";
    let largest = "$(ls -S $(find $TOOLCHAINS/dpnp-linux -name '*.so') | sed -n 1p)";
    let cuda = "$TOOLCHAINS/curand/nvidia/curand/lib/libcurand.so.10";
    let extract = format!("clang-offload-extract -q --stem=out/image {windows}");
    vec![
        case(
            "dpnp for Windows: extract",
            format!("$FATBUNDLE {extract}"),
            ("Intel", format!("$INTEL/{extract}")),
            "[ $(ls out | wc -l) = 768 ]",
            1.0,
        ),
        case(
            "dpnp's largest: verify",
            format!("$FATBUNDLE verify {largest}"),
            ("sha256sum", format!("sha256sum {largest}")),
            "grep -q dpnp stdout",
            0.5,
        ),
        case(
            "cuRAND: extract",
            format!("$FATBUNDLE extract {cuda} -o out"),
            ("cuobjdump", format!("env -C out $CUDA/bin/cuobjdump -xelf all -xptx all {cuda}")),
            "[ $(ls out | grep -c 'cubin$\\|ptx$') = 153 ]",
            2.0,
        ),
    ]
}

/// Each group of cases, by its name.
pub fn groups() -> Vec<(&'static str, Vec<Case>)> {
    let mut small = image_cases(2, 16 << 10);
    small.truncate(2);
    (small[0].aim, small[1].aim) = (2.5, 2.0);
    vec![
        ("small", small),
        ("large", image_cases(8, 32 * MIB)),
        ("library", library_cases(2000)),
        ("shipped", shipped_cases()),
    ]
}

pub fn growths() -> Vec<(&'static str, Vec<Growth>)> {
    let pairs = |base: Vec<Case>, tenfold: Vec<Case>, of_payload: bool| {
        let pairs = base.into_iter().zip(tenfold).filter(|(case, _)| !case.name.contains("list") || !of_payload);
        pairs.map(|(base, tenfold)| Growth { name: base.name, cases: [base, tenfold], of_payload }).collect()
    };
    vec![
        ("payload", pairs(image_cases(8, 32 * MIB), image_cases(8, 320 * MIB), true)),
        ("members", pairs(library_cases(2000), library_cases(20_000), false)),
        ("images", pairs(image_cases(200, 16 << 10), image_cases(2000, 16 << 10), false)),
    ]
}
