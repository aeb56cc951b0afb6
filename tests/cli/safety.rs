//! Failures while writing, special outputs, hostile names, and limits.

use std::fs;

use crate::common::{Scratch, run};
use crate::crafted::{self, GPU};

/// `start` begins a long write to `out`, and returns once its temporary file exists.
const SLOW_WRITE: &str = r#"
    set -m; echo old > out; truncate -s 30G big
    start() {
        env --default-signal fatbundle pack --image spir64=big --compress -o out 2> errors &
        until [ -n "$(find . -name '.fatbundle-*')" ]; do sleep 0.01; done
    }
    ends_with() { local actual=0; wait $! || actual=$?; equal "$actual $(cat out)" "$1 old"; }
"#;

#[test]
fn a_signal_leaves_the_old_output_and_no_temporary_file() {
    run(&format!(
        r#"{SLOW_WRITE}
        for case in INT=130 TERM=143; do start; kill -${{case%=*}} $!; ends_with ${{case#*=}}; prints interrupted cat errors; no_temporary_files; done
        start; kill -KILL $!; ends_with 137
        "#
    ));
}

#[test]
fn an_input_that_shrinks_is_an_error() {
    run(&format!(
        "{SLOW_WRITE} start; truncate -s 1M big; ends_with 2; prints 'changed while' cat errors; no_temporary_files"
    ));
}

#[test]
fn a_file_size_limit_or_a_full_disk_changes_nothing() {
    run(r#"
        cp $T/mic/triple{,MIC}.o .; fatbundle ar -qoffload-build rcs libx.a triple.o; cp libx.a before.a; cp libxMIC.a beforeMIC.a
        head -c 3000000 /dev/zero > big; echo old > out; fatbundle pack --image spir64=big -o bundle
        (
            ulimit -f 100
            status 2 fatbundle pack --image spir64=big -o out; says "out: cannot write" "ulimit -f"
            status 2 fatbundle ar -qoffload-build r libx.a big $T/mic/fat.o
            status 2 fatbundle extract bundle -o parts
        )
        equal "$(cat out)" old; cmp libx.a before.a; cmp libxMIC.a beforeMIC.a; absent parts; no_temporary_files
        status 2 fatbundle pack --image spir64=big -o /dev/full; says "free some space"
    "#);
}

#[test]
fn several_outputs_appear_together_or_not_at_all() {
    run(r#"
        fatbundle extract $T/hip/kernel.o -o parts; for file in parts/[01]-*; do echo old > $file; done
        rm parts/manifest.json; mkdir parts/manifest.json
        status 2 fatbundle extract $T/hip/kernel.o -o parts; equal "$(cat parts/[01]-* | xargs)" "old old"; no_temporary_files
    "#);
}

#[test]
fn links_pipes_and_devices_are_written_through() {
    run(r#"
        pack() { fatbundle pack --image spir64=$T/images/add.spv --compress -o "$1"; }
        pack plain; mkdir folder; ln -s folder/real link
        pack link; cmp folder/real plain; chmod 600 folder/real; pack link; [ -L link ]; equal "$(stat -c %a folder/real)" 600
        mkfifo pipe; pack pipe & cmp pipe plain; wait $!; [ -p pipe ]
        pack /dev/null; [ -c /dev/null ]; pack /dev/stdout > redirected; cmp redirected plain
        status 2 pack folder; status 2 pack nowhere/out
        fatbundle extract plain -o parts; name=$(echo parts/0-*); echo mine > victim; ln -sf ../victim $name
        fatbundle extract plain -o parts; equal "$(cat victim)" mine
    "#);
}

#[test]
fn names_from_files_stay_text() {
    let scratch = Scratch::default();
    let long = "n".repeat(5000);
    let names: [&[u8]; 9] = [
        b"../../up.o",
        b"/abs.o",
        b"..\\..\\up.o",
        b"NUL",
        b"x.o",
        b"X.O",
        b"\xff\xfe.o",
        b"\x1b]0;t\x07$(touch pwned);'.o",
        long.as_bytes(),
    ];
    let bundles: Vec<Vec<u8>> = names
        .iter()
        .enumerate()
        .map(|(number, name)| crafted::bundle(&[(&[b"hip-", *name].concat(), &[number as u8]), (b"host-x86_64", b"h")]))
        .collect();
    let members: Vec<(&[u8], &[u8])> = names.iter().copied().zip(bundles.iter().map(Vec::as_slice)).collect();
    fs::write(scratch.path().join("lib.a"), crafted::archive(&members)).unwrap();
    scratch.run(
        r#"
        mkdir -p deep/er; cd deep/er; mkdir members
        fatbundle extract ../../lib.a --host -o parts; fatbundle ar x --output=members ../../lib.a
        equal "$(ls parts | wc -l) $(ls members | wc -l) $(find ../.. -type f | wc -l)" "19 9 29"
        equal "$(ls parts | tr A-Z a-z | sort | uniq -d)" ""
        fatbundle pack --manifest parts -o again.a; fatbundle diff again.a ../../lib.a; cmp <(fatbundle ar t again.a) <(fatbundle ar t ../../lib.a)
        for command in "list --kernels" "list --json" verify size "ar tv"; do status 0 fatbundle $command again.a; never_says $'\e'; never_says $'\a'; done
        status 1 fatbundle list again.a --target none; never_says $'\e'

        name=$'-a b\e;$(touch pwned)\'.a'; ar rcs "./$name" $T/sycl/scale-spirv.o
        fix=$(fatbundle verify "./$name" | sed -n 's/^ *fix: //p' | sort -u || true)
        PATH=$(dirname "$(command -v fatbundle)") eval "$fix"; passes "./$name"; absent pwned
        "#,
    );
}

#[test]
fn claims_beyond_the_limits_are_refused_under_a_memory_cap() {
    let scratch = Scratch::default();
    let write = |name: &str, bytes: Vec<u8>| fs::write(scratch.path().join(name), bytes).unwrap();
    let magic = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    write("count", [magic.clone(), crafted::words(&[1 << 60])].concat());
    write("id", [magic.clone(), crafted::words(&[1, 0, 0, 1 << 40])].concat());
    write(
        "overlap",
        [magic, crafted::words(&[5000]), crafted::words(&[200_000, 100_000, 0]).repeat(5000), vec![1; 200_000]]
            .concat(),
    );
    write("bomb", [b"CCOB\x03\0\x01\0".to_vec(), crafted::words(&[64, 1 << 50, 0]), vec![1; 32]].concat());
    write("nested", (0..20).fold(b"core".to_vec(), |inner, _| crafted::bundle(&[(GPU.as_bytes(), &inner)])));
    write("strings", crafted::words(&[0x1_ad10_ff10, 80, 32, 40, 0, 72, 1 << 59, 0, 0, 0]));
    scratch.run(
        r#"
        ulimit -v 400000
        for case in count=entries id="target id" overlap=overlap bomb="cannot hold" nested=nesting strings=strings; do
            status 2 fatbundle list --kernels ${case%=*}; says "${case#*=}"
        done
        "#,
    );
}

#[test]
fn more_than_4_gib_works_where_the_format_allows() {
    run(r#"
        truncate -s 4100M big; printf end >> big
        for host in x86_64.obj i386.o; do status 2 fatbundle pack $T/host/$host --image spir64=big -o never; says "4 GiB"; done
        status 2 fatbundle pack --image spir64=big --compress-version 2 -o never; says "version 3"; absent never
        fatbundle pack --image spir64=big --compress -o packed
        fatbundle clang-offload-bundler -type=bc -unbundle -targets=sycl-spir64-unknown-unknown -input=packed -output=- | cmp - big

        fatbundle pack $T/host/x86_64.o --image spir64=big -o fat.o; rm big; prints "4.0 GiB" fatbundle list fat.o
        fatbundle ar rcs lib.a fat.o $T/mic/pmgrid.o; rm fat.o; equal "$(head -c 15 lib.a | tail -c 7)" /SYM64/
        echo 'int pmgrid_mp_masterproc_(void); int main(void) { return !pmgrid_mp_masterproc_(); }' | gcc -x c - -x none lib.a -o app; ./app
    "#);
}
