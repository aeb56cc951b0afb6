//! The rows for shipped libraries and packages.

use super::case::{Case, Growth, Run};
use super::workloads::Workload;

const CUOBJDUMP: &str = "$CUDA/bin/cuobjdump";
const CURAND: &str = "$TOOLCHAINS/curand/nvidia/curand/lib/libcurand.so.10";

fn case(
    name: &'static str,
    workload: Workload,
    ours: Run,
    peer: (&'static str, Run),
    aim: f64,
    mib: u64,
) -> Case {
    Case {
        name,
        workload,
        ours,
        peers: vec![peer],
        floor: None,
        aim,
        most_mib: Some(mib),
    }
}

/// `cubins` and `kernels` hold what `cuobjdump` says.
fn cusolver() -> Vec<Case> {
    let on_cusolver =
        |name, ours, peer, aim, mib| case(name, Workload::Cusolver, ours, peer, aim, mib);
    let gpus = Run::new(
        "$FATBUNDLE gpus library.so",
        r#"for gpu in $(grep -o 'sm_[0-9]*' cubins | sort -u); do grep -qE " $gpu +(native|partial) " stdout; done"#,
    );
    let list = Run::new(
        format!("{CUOBJDUMP} -lelf library.so"),
        "cmp stdout cubins; grep -q sm_90 cubins",
    );
    let kernels = Run::new(
        "$FATBUNDLE kernels library.so",
        "[ $(grep -c ' sm_[0-9]' stdout) = $(cat kernels) ]",
    );
    let usage = Run::new(
        format!("{CUOBJDUMP} -res-usage library.so"),
        "[ $(grep -c ' REG:' stdout) = $(cat kernels) ]",
    );
    let decompress = Run::new("sh -c 'ls *.zst | xargs -P0 -n1 zstd -qt'", "true");
    let thin = Run::new(
        "$FATBUNDLE thin library.so --for sm_90 -o out/library.so",
        format!(
            "{CUOBJDUMP} -lelf out/library.so > left; [ $(wc -l < left) = $(grep -c sm_90 cubins) ]; ! grep -v sm_90 left"
        ),
    );
    let copy = Run::new("cp library.so out/", "cmp library.so out/library.so");
    let over = |run: &Run, end: &str| {
        Run::new(
            format!("sh -c \"touch out/library.so && {}{end}\"", run.command),
            run.check.clone(),
        )
    };
    let (thin_over, copy_over) = (over(&thin, ""), over(&copy, " && sync out/library.so"));
    vec![
        on_cusolver("cuSOLVER: gpus", gpus, ("cuobjdump -lelf", list), 50.0, 64),
        on_cusolver(
            "cuSOLVER: kernels",
            kernels.clone(),
            ("cuobjdump -res-usage", usage),
            3.0,
            256,
        ),
        on_cusolver(
            "cuSOLVER: kernels, beside decompressing",
            kernels,
            ("zstd -t on all cores", decompress),
            1.0 / 1.3,
            256,
        ),
        on_cusolver("cuSOLVER: thin --for", thin, ("cp", copy), 0.5, 64),
        on_cusolver(
            "cuSOLVER: thin --for, over a file",
            thin_over,
            ("cp and sync", copy_over),
            0.5,
            64,
        ),
    ]
}

fn installed() -> Vec<Case> {
    let on_installed =
        |name, ours, peer, aim, mib| case(name, Workload::Installed, ours, peer, aim, mib);
    let windows = |start: &str| {
        let library = "$TOOLCHAINS/dpnp-windows/dpnp/tensor/_tensor_linalg_impl*.pyd";
        Run::new(
            format!("{start}clang-offload-extract -q --stem=out/image {library}"),
            "[ $(ls out | wc -l) = 768 ]",
        )
    };
    let largest = "$(ls -S $(find $TOOLCHAINS/dpnp-linux -name '*.so') | sed -n 1p)";
    let verify = Run::new(
        format!("$FATBUNDLE verify {largest}"),
        "grep -q 'dpnp.*: ok' stdout",
    );
    let digest = Run::new(format!("sha256sum {largest}"), "grep -q dpnp stdout");
    let extracted = "[ $(ls out | grep -c 'cubin$\\|ptx$') = 153 ]";
    let extract = Run::new(format!("$FATBUNDLE extract {CURAND} -o out"), extracted);
    let dump = Run::new(
        format!("env -C out {CUOBJDUMP} -xelf all -xptx all {CURAND}"),
        extracted,
    );
    let recompress = |start: &str| {
        let digests = "digests() { $FATBUNDLE list --json --hash --target sm_80 --target sm_90 $1 | jq -e '.files[0].images[].sha256'; }";
        Run::new(
            format!("{start}$FATBUNDLE thin {CURAND} --for sm_80,sm_90 --recompress -o out/x.so"),
            format!(
                "{digests}; digests out/x.so > left; cmp left <(digests {CURAND}); grep -q zstd stdout"
            ),
        )
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
    vec![
        on_installed(
            "cuRAND: extract",
            extract,
            ("cuobjdump -xelf", dump),
            2.0,
            256,
        ),
        on_installed(
            "cuRAND: thin --recompress",
            recompress(""),
            ("itself on one core", recompress("taskset -c 0 ")),
            0.75 * cores,
            256,
        ),
        on_installed(
            "dpnp for Windows: extract",
            windows("$FATBUNDLE "),
            ("Intel", windows("$INTEL/")),
            1.5,
            64,
        ),
        on_installed(
            "dpnp's largest: verify",
            verify,
            ("sha256sum", digest),
            0.5,
            64,
        ),
    ]
}

fn verify_wheel(package: &'static str, copies: usize) -> (Workload, Run) {
    let check = r#"grep -q "^package.whl: ok.*($(unzip -Z1 package.whl | grep -vc '/$') files)" <(tr -d , < stdout)"#;
    (
        Workload::Wheel(package, copies),
        Run::new("$FATBUNDLE verify package.whl", check),
    )
}

pub fn cases() -> Vec<Case> {
    let on_wheel = |name, package| {
        let (wheel, verify) = verify_wheel(package, 1);
        let unzip = Run::new("unzip -tq package.whl", "grep -q 'No errors' stdout");
        case(name, wheel, verify, ("unzip -tq", unzip), 2.0, 256)
    };
    let repair = Run::new(
        "$FATBUNDLE repair lib.a --compiler ./nvcc -o out/lib.a",
        "$FATBUNDLE verify --finished out/lib.a > /dev/null; [ $(llvm-ar-22 t out/lib.a | wc -l) = 2001 ]",
    );
    let copy = Run::new("cp lib.a out/", "cmp lib.a out/lib.a");
    let others = [
        on_wheel("PyTorch's wheel: verify", "torch"),
        on_wheel("cuSOLVER's wheel: verify", "cusolver"),
        case(
            "2,000 members: repair",
            Workload::Relocatable(2000),
            repair,
            ("cp", copy),
            1.0 / 3.0,
            256,
        ),
    ];
    cusolver()
        .into_iter()
        .chain(installed())
        .chain(others)
        .collect()
}

pub fn growths() -> Vec<Growth> {
    vec![Growth {
        name: "verify",
        runs: [1, 10].map(|copies| verify_wheel("cusolver", copies)),
        most_mib: Some(256),
    }]
}
