//! `ar` and `lib`, beside the system's GNU `ar`.

use crate::common::run;

/// Files to archive, in `files/`: objects of several kinds, long and repeated names, odd sizes.
pub const FILES: &str = r#"
    mkdir -p files/sub; cd files
    cp $T/host/x86_64.o a.o; cp $T/mic/pmgrid.o sub/a.o; cp $T/sycl/scale.o a_rather_long_member_name.o; cp $T/host/i386.o b.o
    cp $T/mic/tripleMIC.o k1om.o; echo odd. > notes.txt; echo 'int common; __attribute__((weak)) int weak;' | gcc -fcommon -x c -c - -o fifteen_chars.o
    cd ..
"#;

#[test]
fn listing_printing_and_extracting_match_gnu() {
    run(&format!(
        r#"{FILES}
        export TZ=UTC; ar qcU lib.a files/*.* files/sub/a.o
        for arguments in "t lib.a" "tv lib.a" "t lib.a b.o a.o a.o" "p lib.a notes.txt" "pv lib.a notes.txt" "-t -v lib.a"; do cmp <(ar $arguments) <(fatbundle ar $arguments); done
        for arguments in "xv ../lib.a b.o notes.txt" "xN 2 ../lib.a a.o" "xo ../lib.a"; do
            rm -rf gnu ours; mkdir gnu ours
            cmp <(cd gnu; ar $arguments) <(cd ours; fatbundle ar $arguments); diff -r gnu ours
        done
        equal "$(stat -c '%a %Y' ours/b.o)" "$(stat -c '%a %Y' gnu/b.o)"
        fatbundle ar qcU ours.a files/*.* files/sub/a.o; cmp <(ar tv ours.a) <(ar tv lib.a)
        status 1 fatbundle ar t lib.a absent.o; status 2 fatbundle ar t absent.a; status 1 fatbundle xiar t absent.a
        status 2 fatbundle ar rt lib.a; status 2 fatbundle ar r files/a.o files/b.o; cmp files/a.o $T/host/x86_64.o
        "#
    ));
}

#[test]
fn u_updates_a_changed_member_in_a_deterministic_archive() {
    run(r#"
        echo old > x; fatbundle ar cru plain.a x; fatbundle ar cruU dated.a x
        echo new > x; touch -d 2001-01-01 x
        fatbundle ar cru plain.a x; equal "$(ar p plain.a)" new
        fatbundle ar cruU dated.a x; equal "$(ar p dated.a)" old
        touch -d '+1 hour' x; fatbundle ar cruU dated.a x; equal "$(ar p dated.a)" new
    "#);
}

#[test]
fn thin_archives_and_ranlib() {
    run(&format!(
        r#"{FILES}
        mkdir out; ar rcsT out/gnu.a files/a.o files/sub/a.o; fatbundle ar --thin rcs out/ours.a files/a.o files/sub/a.o
        cmp out/gnu.a out/ours.a; cmp <(ar t out/gnu.a) <(fatbundle ar t out/gnu.a)
        fatbundle ar rcsT outer.a out/ours.a files/b.o; equal "$(ar t outer.a | xargs)" "files/a.o files/sub/a.o files/b.o"
        ln -s out/real.a link.a; fatbundle ar rcT link.a files/b.o; equal "$(ar t out/real.a)" out/../files/b.o
        rm files/sub/a.o; fatbundle ar d outer.a files/sub/a.o; equal "$(ar t outer.a | xargs)" "files/a.o files/b.o"

        fatbundle ar rcS bare.a files/a.o; status 0 nm -s bare.a; never_says "Archive index"
        fatbundle links tools; tools/ranlib bare.a; ar rcs indexed.a files/a.o; cmp bare.a indexed.a
        "#
    ));
}

#[test]
fn mri_scripts_match_gnu() {
    run(&format!(
        r#"{FILES}
        ar rcs part.a files/b.o files/notes.txt files/k1om.o; cd files
        script() {{ printf '* a comment\nCREATE %s\naddmod a.o, fifteen_chars.o\nADDLIB ../part.a (k1om.o, b.o)\nDELETE b.o\nSAVE\nOPEN %s\nADDLIB ../part.a\nsave\nEND\n' $1 $1; }}
        script gnu.a | ar -M; script ours.a | sed 's/$/\r/' | fatbundle ar -M
        equal "$(ar t ours.a | sort)" "$(ar t gnu.a | sort)"; prints "triple in a.o" nm -s ours.a
        cp ours.a before.a; status 2 fatbundle ar -M <<< $'OPEN ours.a\nCLEAR\nADDMOD missing.o\nSAVE'; says "line 3"; cmp ours.a before.a
        "#
    ));
}

#[test]
fn response_files_as_build_systems_write_them() {
    run(r#"
        mkdir "größe 1"; cp $T/host/x86_64.obj "größe 1/a b.obj"; cp $T/sycl/fill.obj "größe 1/plain.obj"
        fatbundle ar rcs clean.a "größe 1/a b.obj" "größe 1/plain.obj"
        for text in '"größe 1/a b.obj"\n"größe 1/plain.obj"' 'größe\\ 1/a\\ b.obj größe\\ 1/plain.obj' '"größe 1\\a b.obj"\r\n"größe 1\\plain.obj"\r\n'; do
            for save in cat "sed 1s/^/\xef\xbb\xbf/" "iconv -f UTF-8 -t UTF-16" "iconv -f UTF-8 -t UTF-16BE"; do
                printf "$text" | $save > list.rsp; echo @list.rsp > outer.rsp
                rm -f ours.a; fatbundle ar rcs ours.a @outer.rsp; cmp ours.a clean.a
            done
        done
        fatbundle lib /out:ours.lib @list.rsp; cmp <(ar p ours.lib 2>/dev/null | tail -c 100) <(tail -c 100 $T/sycl/fill.obj)
        echo @loop.rsp > loop.rsp; status 2 fatbundle ar rcs never.a @loop.rsp
    "#);
}

#[test]
fn lib_takes_the_usual_arguments() {
    run(r#"
        cp $T/host/x86_64.obj a.obj; cp $T/sycl/fill.obj b.obj
        fatbundle lib /NOLOGO -Out:x.lib /MACHINE:x64 a.obj
        fatbundle lib x.lib b.obj a.obj
        equal "$(fatbundle lib /list x.lib | xargs)" "a.obj b.obj"
        fatbundle lib /extract:B.OBJ /out:taken.obj x.lib; cmp taken.obj b.obj
        fatbundle lib /remove:a.obj x.lib; equal "$(fatbundle lib -LIST x.lib)" b.obj
        status 2 fatbundle lib /machine:arm64 /out:never.lib a.obj; says x86_64
        status 2 fatbundle lib /out:never.lib $T/host/x86_64.o; status 1 fatbundle lib /remove:none.obj x.lib
        status 2 fatbundle lib /def:x.def /out:never.lib; absent never.lib
    "#);
}

#[test]
fn there_may_be_more_members_than_open_files() {
    run(r#"
        for n in $(seq 300); do cp $T/sycl/scale.o m$n.o; done
        ar rcs gnu.a m*.o; ulimit -n 48
        fatbundle ar rcs ours.a m*.o; cmp ours.a gnu.a
        fatbundle ar rcsT thin.a m*.o; prints "wrote 300 images" fatbundle extract thin.a -o parts
    "#);
}

#[test]
fn two_archivers_at_once_lose_no_member() {
    run(r#"
        for n in $(seq 24); do cp $T/host/x86_64.o m$n.o; fatbundle ar rcs lib.a m$n.o & done; wait
        equal "$(ar t lib.a | wc -l)" 24; no_temporary_files
    "#);
}
