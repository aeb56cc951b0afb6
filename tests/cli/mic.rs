//! Xeon Phi and GFX offload, and `-qoffload-build`.

use crate::common::run;

const HALVES: &str = r#"
    cp $T/mic/*.o .
    members() { equal "$(ar t libx.a | xargs) / $(ar t libxMIC.a | xargs)" "$1"; }
"#;

#[test]
fn every_operation_applies_to_both_archives() {
    run(&format!(
        r#"{HALVES}
        fatbundle xiar -qoffload-build cru libx.a triple.o pmgrid.o fat-solver.o
        members "triple.o pmgrid.o fat-solver.o / tripleMIC.o fat-solverMIC.o"
        cmp <(ar p libxMIC.a fat-solverMIC.o) solverMIC.o; prints "triple in tripleMIC.o" nm -s libxMIC.a
        fatbundle xiar m -qoffload-build libx.a triple.o; members "pmgrid.o fat-solver.o triple.o / fat-solverMIC.o tripleMIC.o"
        fatbundle xild -lib -qoffload-build -d libx.a fat-solver.o; members "pmgrid.o triple.o / tripleMIC.o"
        equal "$(fatbundle ar -qoffload-build t libx.a | xargs)" "pmgrid.o triple.o tripleMIC.o"
        mkdir out; (cd out; fatbundle ar -qoffload-build x ../libx.a triple.o); cmp out/tripleMIC.o tripleMIC.o
        fatbundle ar -qoffload-build q libx.a merged.o; members "pmgrid.o triple.o merged.o / tripleMIC.o mergedMIC.o mergedMIC.o"
        fatbundle ar -qoffload-build d libx.a merged.o
        cp pmgrid.o triple.o; rm tripleMIC.o
        status 0 fatbundle ar -qoffload-build r libx.a triple.o; says "is empty"; equal "$(cat libxMIC.a)" '!<arch>'
        no_temporary_files
        "#
    ));
}

#[test]
fn members_of_one_name_keep_their_own_halves() {
    run(&format!(
        r#"{HALVES}
        mkdir plain; cp pmgrid.o plain/triple.o
        fatbundle ar -qoffload-build qc libx.a plain/triple.o triple.o
        fatbundle ar -qoffload-build d libx.a triple.o; members "triple.o / tripleMIC.o"; passes libx.a
        "#
    ));
}

#[test]
fn mistakes_are_warned_of_or_refused() {
    run(&format!(
        r#"{HALVES}
        status 0 fatbundle ar -qoffload-build rcs libx.a triple*.o; says warning tripleMIC.o; members "triple.o / tripleMIC.o"
        status 0 fatbundle ar rcs plain.a triple.o; says "left behind"
        cp libx.a before.a; cp libxMIC.a beforeMIC.a
        cp pmgrid.o solverMIC.o; status 2 fatbundle ar -qoffload-build r libx.a fat.o solver.o; says K1OM
        status 2 fatbundle ar -qoffload-build r libx.a fat.o missing.o
        cmp libx.a before.a; cmp libxMIC.a beforeMIC.a
        status 0 fatbundle ranlib libx.a; equal "$said" ""
        status 0 fatbundle ar d libx.a triple.o; says stale
        cp plain.a libyMIC.a; status 2 fatbundle ar -qoffload-build rcs liby.a fat.o; cmp libyMIC.a plain.a; absent liby.a
        "#
    ));
}

#[test]
fn a_kill_between_the_renames_is_noticed_and_completed() {
    run(&format!(
        r#"{HALVES}
        fatbundle ar -qoffload-build rcs libx.a triple.o; fatbundle ar -qoffload-build rcs new.a triple.o fat.o
        cp newMIC.a libxMIC.a; cp new.a libx.a.fatbundle-pending
        finds mic-update-interrupted libx.a
        status 0 fatbundle ar -qoffload-build s libx.a; says "now complete"; cmp libx.a new.a; passes libx.a
        echo partial > libxMIC.a.fatbundle-pending
        fatbundle ar -qoffload-build s libx.a; cmp libxMIC.a newMIC.a; no_temporary_files
        "#
    ));
}

#[test]
fn pairs_companions_and_programs_are_read() {
    run(&format!(
        r#"{HALVES}
        fatbundle ar -qoffload-build rcs libx.a triple.o
        for file in triple.o tripleMIC.o fat.o libx.a libxMIC.a; do equal "$(digests $file)" "$(file_digests tripleMIC.o)"; done
        for file in program program-stripped; do
            prints leftover fatbundle list $T/mic/$file; says triple_count libcoi_device.so.0
            equal "$(digests $T/mic/$file --index 0)" "$(file_digests $T/mic/device.so)"
        done
        "#
    ));
}

#[test]
fn packed_images_come_back_out() {
    run(r#"
        for host in x86_64.o x86_64.obj; do
            fatbundle pack $T/host/$host --image mic=$T/mic/tripleMIC.o --image gfx=$T/images/add_one.isa -o fat
            equal "$(digests fat)" "$(file_digests $T/mic/tripleMIC.o $T/images/add_one.isa)"
            prints .micobj objdump -h fat; says .gfxobj
        done
        fatbundle pack --image mic=$T/mic/device.so -o record.o; prints "8 OBJECT  GLOBAL HIDDEN" readelf -sW record.o
        fatbundle pack record.o --image mic=$T/mic/device.so -o again.o; equal "$(digests again.o)" "$(digests record.o)"
        gcc -s $SRC/mic_main.c $T/mic/triple.o record.o -Wl,--gc-sections -o app; ./app
        equal "$(digests app)" "$(file_digests $T/mic/device.so)"
        status 2 fatbundle pack $T/host/x86_64.o --image mic=$T/host/x86_64.o -o never
        cat $SRC/host.c $T/images/add_one.isa > wrapped; fatbundle pack $T/host/x86_64.obj --image gfx=wrapped -o x.obj
        prints add_one fatbundle list --kernels x.obj
        fatbundle pack $T/host/x86_64.obj --image mic=$T/mic/tripleMIC.o -o y.obj
        fatbundle xilib -qoffload-build /out:z.lib y.obj; equal "$(ar t zMIC.a)" yMIC.o
    "#);
}

#[test]
fn namesakes_without_entries_are_paired_by_their_symbols() {
    run(r#"
        mkdir first second; cp $T/mic/pmgrid.o first/u.o; cp $T/host/x86_64.o second/u.o
        cp $T/host/x86_64.o second/uMIC.o; printf '\xb5' | dd of=second/uMIC.o bs=1 seek=18 conv=notrunc status=none
        fatbundle ar -qoffload-build qc libx.a first/u.o second/u.o
        fatbundle ar -qoffload-build dN 1 libx.a u.o; cmp <(ar p libxMIC.a) second/uMIC.o
    "#);
}

#[test]
fn a_split_pair_is_rebuilt_from_its_manifest() {
    run(&format!(
        r#"{HALVES}
        fatbundle ar -qoffload-build rcs libx.a triple.o pmgrid.o fat-solver.o
        for file in triple.o libx.a; do
            rm -rf parts; fatbundle extract $file --host -o parts; fatbundle pack --manifest parts -o again.${{file#*.}}
        done
        cmp againMIC.o tripleMIC.o; cmp againMIC.a libxMIC.a
        fatbundle extract libx.a --host --member triple.o -o some; prints "only a part" fatbundle pack --manifest some -o some.a
        "#
    ));
}
