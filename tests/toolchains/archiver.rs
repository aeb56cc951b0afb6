//! Real linkers and build systems take our libraries.

use crate::run;

#[test]
#[ignore = "needs the toolchains"]
fn the_k1om_linker_takes_our_companion() {
    run(r#"
        mic_host $SRC/mic.S -DNAME=triple -DBUILD=icc01 -DCALLS=helper -o triple.o; k1om tripleMIC.o $SRC/mic.S -DNAME=triple -DBUILD=icc01 -DCALLS=helper
        mic_host $SRC/mic.S -DNAME=helper -DBUILD=icc01 -o plain.o; k1om half.o $SRC/mic.S -DNAME=helper -DBUILD=icc01
        fatbundle pack plain.o --image mic=half.o -o helper.o
        links() { k1om_ld -shared -z defs -u triple "$1" -o device.so; prints tripleicc01 fatbundle list --kernels device.so; says helpericc01; }
        fatbundle xiar -qoffload-build cru libx.a triple.o helper.o
        links libxMIC.a
        gcc $SRC/mic_main.c libx.a -o app; ./app

        rm libxMIC.a; mkdir halves; mv tripleMIC.o halves/
        finds mic-companion-missing libx.a
        fatbundle repair libx.a --from halves -o liby.a
        links libyMIC.a

        cp $T/mic/{solver,solverMIC,pmgrid}.o .; fatbundle ar -qoffload-build rcs libz.a solver.o pmgrid.o
        crashes k1om_ld -shared -z defs -u solver libzMIC.a -o never.so; says pmgrid_mp_masterproc_
        finds mic-symbol-host-only libz.a
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn a_mic_image_is_carried_into_a_dll() {
    run(r#"
        fatbundle pack $T/host/x86_64.obj --image mic=$T/mic/device.so -o record.obj
        lld-link-22 /dll /noentry /nodefaultlib /opt:ref record.obj /out:lld.dll
        mingw -shared -s record.obj -o mingw.dll
        for file in lld.dll mingw.dll; do equal "$(digests $file)" "$(file_digests $T/mic/device.so)"; done
        fatbundle pack $T/host/x86_64.o --image mic=$T/mic/device.so -o record.o
        for linker in bfd gold lld; do
            gcc -B$LLVM/bin -fuse-ld=$linker -shared -s -Wl,--gc-sections record.o -o libx.so
            equal "$(digests libx.so)" "$(file_digests $T/mic/device.so)"
        done
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn llvm_reads_every_flavor_and_we_read_llvms() {
    run(r#"
        cp $T/host/{x86_64.o,x86_64.obj,bigobj.obj,lto.o} $T/mic/tripleMIC.o .; cp x86_64.o a_name_longer_than_sixteen.o
        members="x86_64.o x86_64.obj bigobj.obj lto.o tripleMIC.o a_name_longer_than_sixteen.o"
        index() { llvm-nm-22 --print-armap "$1" 2>/dev/null | sed '/^$/,$d' | sort; }
        for format in gnu bsd coff; do
            fatbundle ar --format=$format rcs ours-$format.a $members
            llvm-ar-22 --format=$format rcs theirs-$format.a $members
            equal "$(llvm-ar-22 t ours-$format.a)" "$(fatbundle ar t theirs-$format.a)"
            [ $format = coff ] || equal "$(index ours-$format.a)" "$(index theirs-$format.a)"
            cmp <(llvm-ar-22 p ours-$format.a) <(fatbundle ar p theirs-$format.a)
        done
        SYM64_THRESHOLD=1 llvm-ar-22 rcs wide.a $T/sycl/scale.o; prints spir64 fatbundle list wide.a
        echo 'int triple(int); int main(void) { return triple(0); }' > main.c
        fatbundle ar --format=bsd rcs bsd.a x86_64.o; gcc -B$LLVM/bin -fuse-ld=lld main.c bsd.a -o app; ./app
        fatbundle ar rcs lto.a lto.o; clang-22 -flto -fuse-ld=lld main.c lto.a -o app; ./app
        gcc -flto -c $SRC/host.c -o slim.o; fatbundle ar rcs slim.a slim.o; gcc -flto main.c slim.a -o app; ./app
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn lld_link_takes_our_coff_libraries() {
    run(r#"
        mkdir "a folder"; cp $T/host/x86_64.obj "a folder/größe with a long name.obj"
        printf '/NoLogo\r\n"a folder\\größe with a long name.obj"\r\n' | iconv -t UTF-16 > objects.rsp
        fatbundle xilib -OUT:first.lib /machine:x64 @objects.rsp
        fatbundle xild -lib /out:all.lib first.lib $T/sycl/device.obj $SYCL_LIB
        lld-link-22 /dll /noentry /nodefaultlib /export:triple /include:__imp___sycl_register_lib all.lib /out:app.dll
        equal "$(llvm-lib-22 /list all.lib | sort)" "$(fatbundle lib /list all.lib | sort)"
    "#);
}

#[test]
#[ignore = "needs the toolchains"]
fn cmake_and_make_build_with_us_as_the_archiver() {
    run(r#"
        fatbundle links tools
        cp $SRC/host.c .; echo 'int triple(int); int main(void) { return triple(0); }' > main.c
        printf 'cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(t STATIC host.c)\nadd_executable(app main.c)\ntarget_link_libraries(app t)\n' > CMakeLists.txt
        for generator in Ninja "Unix Makefiles"; do
            rm -rf build
            cmake -G "$generator" -B build -DCMAKE_AR=$PWD/tools/xiar -DCMAKE_RANLIB=$PWD/tools/ranlib -DCMAKE_NINJA_FORCE_RESPONSE_FILE=1
            prints tools/xiar cmake --build build --verbose; build/app
        done
        printf 'app: main.o libt.a(host.o)\n\t$(CC) main.o libt.a -o $@\n' > Makefile
        prints "a - host.o" make AR="fatbundle ar"; ./app
    "#);
}
