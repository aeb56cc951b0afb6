//! The rows for shipped libraries and packages.
//!
//! In cuSOLVER's folder, the files `cubins` and `kernels` hold what `cuobjdump` says.

use super::case::{Case, Group, Growth, Job, Peer, Run};
use super::workloads::Workload;

const CUOBJDUMP: &str = "$CUDA/bin/cuobjdump";
const CURAND: &str = "$TOOLCHAINS/curand/nvidia/curand/lib/libcurand.so.10";

/// Starts to decompress the workload's zstd frames, on all cores.
const DECOMPRESS: &str = "for frames in *.zst; do zstd -qt $frames & done;";

/// Returns the rows that compare fatbundle with other tools on shipped files.
pub fn cases() -> Group<Case> {
    let rows = vec![
        cusolver_gpus(),
        cusolver_kernels(),
        cusparse_kernels(),
        pytorch_doctor(),
        cusolver_thin(),
        cusolver_thin_over_a_file(),
        store_thin(),
        curand_extract(),
        curand_recompress(),
        dpnp_extract(),
        dpnp_verify(),
        wheel_verify("PyTorch's wheel: verify", "torch"),
        wheel_verify("cuSOLVER's wheel: verify", "cusolver"),
        wheel_split(),
        wheel_verify("NCCL's wheel: verify", "nccl"),
        repair(),
    ];
    Group::new("shipped", rows)
}

/// Returns the row that shows how memory grows with the size of a wheel.
pub fn growths() -> Group<Growth> {
    let growth = Growth {
        name: "verify",
        base: verify_job("cusolver", 1),
        tenfold: verify_job("cusolver", 10),
        most_mib: Some(256),
    };
    Group::new("wheel", vec![growth])
}

fn cusolver_gpus() -> Case {
    let names_every_gpu = r#"for gpu in $(grep -o 'sm_[0-9]*' cubins | sort -u); do
            grep -qE " $gpu +(native|partial) " stdout
        done"#;
    let peer = Peer::new(
        "cuobjdump -lelf",
        format!("{CUOBJDUMP} -lelf library.so"),
        "cmp stdout cubins; grep -q sm_90 cubins",
    );
    Case {
        name: "cuSOLVER: gpus",
        workload: Workload::Cusolver,
        ours: Run::new("$FATBUNDLE gpus library.so", names_every_gpu),
        peers: vec![peer],
        floor: None,
        aim: 50.0,
        most_mib: 64,
    }
}

fn cusolver_kernels() -> Case {
    let ours = Run::new(
        "$FATBUNDLE kernels library.so",
        "[ $(grep -c ' sm_[0-9]' stdout) = $(cat kernels) ]",
    );
    let peer = Peer::new(
        "cuobjdump -res-usage",
        format!("{CUOBJDUMP} -res-usage library.so"),
        "[ $(grep -c ' REG:' stdout) = $(cat kernels) ]",
    );
    Case {
        name: "cuSOLVER: kernels",
        workload: Workload::Cusolver,
        ours,
        peers: vec![peer],
        floor: Some(format!("sh -c '{DECOMPRESS} wait'")),
        aim: 3.0,
        most_mib: 256,
    }
}

/// cuSPARSE has further fatbins among its data, which `cuobjdump` does not see.
fn cusparse_kernels() -> Case {
    let ours = Run::new(
        "$FATBUNDLE kernels library.so",
        "[ $(grep -c ' sm_[0-9]' stdout) -ge $(cat kernels) ]",
    );
    Case {
        name: "cuSPARSE: kernels",
        workload: Workload::Pytorch,
        ours,
        ..cusolver_kernels()
    }
}

fn pytorch_doctor() -> Case {
    let ours = Run::new(
        "$FATBUNDLE doctor env --gpu h100 --cuda-driver 13.0",
        "grep -q '^no fault found' stdout; grep -q '^ *torch  *2.11' stdout",
    );
    let peer = Peer::new(
        "import torch",
        "env/bin/python -c 'import torch; print(torch.__version__)'",
        "grep -q '^2.11' stdout",
    );
    Case {
        name: "PyTorch's installation: doctor",
        workload: Workload::Pytorch,
        ours,
        peers: vec![peer],
        floor: None,
        aim: 1.0,
        most_mib: 256,
    }
}

fn cusolver_thin() -> Case {
    let keeps_only_sm_90 = format!(
        "{CUOBJDUMP} -lelf out/library.so > left
        [ $(wc -l < left) = $(grep -c sm_90 cubins) ]
        ! grep -v sm_90 left"
    );
    let thin = "$FATBUNDLE thin library.so --for sm_90 -o out/library.so";
    let peer = Peer::new("cp", "cp library.so out/", "cmp library.so out/library.so");
    Case {
        name: "cuSOLVER: thin --for",
        workload: Workload::Cusolver,
        ours: Run::new(thin, keeps_only_sm_90),
        peers: vec![peer],
        floor: None,
        aim: 0.5,
        most_mib: 64,
    }
}

/// fatbundle syncs a file that replaces another, so the copy must do that too.
fn cusolver_thin_over_a_file() -> Case {
    let mut case = cusolver_thin();
    case.name = "cuSOLVER: thin --for, over a file";
    case.ours.command = over_a_file(&case.ours.command);

    let copy = &mut case.peers[0];
    copy.name = "cp and sync";
    copy.run.command = over_a_file(&format!("{} && sync out/library.so", copy.run.command));
    case
}

fn over_a_file(command: &str) -> String {
    format!("sh -c \"touch out/library.so && {command}\"")
}

/// A B200 loads all cubins but those for `sm_103a`. Some of these stay, as a B300 cannot load their twins.
fn store_thin() -> Case {
    let count = "cubins() { find \"$@\" -name '*.cubin' | wc -l; }";
    let ours = Run::new(
        "$FATBUNDLE thin store/ --for b200 -o out/store",
        format!(
            "{count}
            [ $(cubins out ! -iname '*sm103*') = $(cubins store/ ! -iname '*sm103*') ]
            [ $(cubins out -iname '*sm103*') = 264 ]"
        ),
    );
    let copies_all = format!("{count}; [ $(cubins out) = $(cubins store/) ]");
    Case {
        name: "a store of 16,000 files: thin --for",
        workload: Workload::Store,
        ours,
        peers: vec![Peer::new("cp -a", "cp -a store/. out/store", copies_all)],
        floor: None,
        aim: 1.0,
        most_mib: 256,
    }
}

fn curand_extract() -> Case {
    let check = "[ $(ls out | grep -c 'cubin$\\|ptx$') = 153 ]";
    let dump = format!("env -C out {CUOBJDUMP} -xelf all -xptx all ../library.so");
    let digest_and_copy = "(xargs openssl sha256 < $half; xargs cp -t out < $half)";
    Case {
        name: "cuRAND: extract",
        workload: Workload::Curand,
        ours: Run::new("$FATBUNDLE extract library.so -o out", check),
        peers: vec![Peer::new("cuobjdump -xelf", dump, check)],
        floor: Some(format!(
            "sh -c 'for half in half?; do {digest_and_copy} & done; wait'"
        )),
        aim: 2.0,
        most_mib: 256,
    }
}

fn curand_recompress() -> Case {
    let thin = format!("$FATBUNDLE thin {CURAND} --for sm_80,sm_90 --recompress -o out/x.so");
    let check = format!(
        "digests() {{
            $FATBUNDLE list --json --hash --target sm_80 --target sm_90 $1 |
                jq -e '.files[0].images[].sha256'
        }}
        digests out/x.so > left
        cmp left <(digests {CURAND})
        grep -q zstd stdout"
    );
    let peer = Peer::new("itself on one core", format!("taskset -c 0 {thin}"), &check);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Case {
        name: "cuRAND: thin --recompress",
        workload: Workload::Installed,
        ours: Run::new(thin, check),
        peers: vec![peer],
        floor: None,
        aim: 0.75 * cores as f64,
        most_mib: 256,
    }
}

fn dpnp_extract() -> Case {
    let extract = "clang-offload-extract -q --stem=out/image library.pyd";
    let unpack = "tar -C out --touch --no-same-owner --no-same-permissions -xf";
    let check = "[ $(ls out | wc -l) = 768 ]";
    Case {
        name: "dpnp for Windows: extract",
        workload: Workload::DpnpForWindows,
        ours: Run::new(format!("$FATBUNDLE {extract}"), check),
        peers: vec![Peer::new("Intel", format!("$INTEL/{extract}"), check)],
        floor: Some(format!(
            "sh -c '{unpack} half0.tar & {unpack} half1.tar; wait'"
        )),
        aim: 1.5,
        most_mib: 64,
    }
}

fn dpnp_verify() -> Case {
    let largest = "$(ls -S $(find $TOOLCHAINS/dpnp-linux -name '*.so') | sed -n 1p)";
    let verify = format!("$FATBUNDLE verify {largest}");
    let digest = format!("sha256sum {largest}");
    Case {
        name: "dpnp's largest: verify",
        workload: Workload::Installed,
        ours: Run::new(verify, "grep -q 'dpnp.*: ok' stdout"),
        peers: vec![Peer::new("sha256sum", digest, "grep -q dpnp stdout")],
        floor: None,
        aim: 0.5,
        most_mib: 64,
    }
}

fn verify_job(package: &'static str, copies: usize) -> Job {
    let check = r#"count=$(unzip -Z1 package.whl | grep -vc '/$')
        grep -q "^package.whl: ok.*($count files)" <(tr -d , < stdout)"#;
    Job {
        workload: Workload::Wheel { package, copies },
        run: Run::new("$FATBUNDLE verify package.whl", check),
    }
}

fn wheel_verify(name: &'static str, package: &'static str) -> Case {
    let job = verify_job(package, 1);
    let check = "grep -q 'No errors' stdout";
    Case {
        name,
        workload: job.workload,
        ours: job.run,
        peers: vec![Peer::new("unzip -tq", "unzip -tq package.whl", check)],
        floor: Some(format!(
            "sh -c '{DECOMPRESS} igzip -t entries.gz & openssl sha256 $(cat libraries); wait'"
        )),
        aim: 2.0,
        most_mib: 256,
    }
}

/// `split` needs a wheel under its own name, and so takes the corpus's.
fn wheel_split() -> Case {
    let wheel = "$TOOLCHAINS/corpus/cusolver/*.whl";
    let groups = "--for t4 --for a100,l4 --for h100 --for b200 --for sm_120";
    let ours = Run::new(
        format!("$FATBUNDLE split {wheel} {groups} -o out"),
        "[ $(ls out | wc -l) = 7 ]
        $FATBUNDLE verify --runs-on h100,b200,sm_120 out > /dev/null",
    );
    let peer = Peer::new(
        "unzip, then zip",
        "sh -c 'unzip -q package.whl -d out/files && zip -qr out/again.whl out/files'",
        "unzip -tq out/again.whl > /dev/null",
    );
    Case {
        name: "cuSOLVER's wheel: split",
        workload: Workload::Wheel {
            package: "cusolver",
            copies: 1,
        },
        ours,
        peers: vec![peer],
        floor: None,
        aim: 2.0,
        most_mib: 256,
    }
}

/// The compiler takes each member as a file, so the floor writes and deletes 2,000 too.
fn repair() -> Case {
    let ours = Run::new(
        "$FATBUNDLE repair lib.a --compiler ./nvcc -o out/lib.a",
        "$FATBUNDLE verify --finished out/lib.a > /dev/null
        [ $(llvm-ar-22 t out/lib.a | wc -l) = 2001 ]",
    );
    Case {
        name: "2,000 members: repair",
        workload: Workload::Relocatable(2000),
        ours,
        peers: vec![Peer::new("cp", "cp lib.a out/", "cmp lib.a out/lib.a")],
        floor: Some("sh -c 'cp lib.a out/ & split -n 2000 lib.a out/m; rm out/m*; wait'".into()),
        aim: 1.0 / 5.0,
        most_mib: 256,
    }
}
