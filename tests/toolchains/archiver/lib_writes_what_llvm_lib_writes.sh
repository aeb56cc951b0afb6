# `lib` gives llvm-lib's bytes for every machine, and refuses the mixtures that it refuses.
REAL=llvm-lib-22 OURS="fatbundle lib"
. "$TESTS/common/twins.sh"
mkdir -p files/{one,two}
cd files
echo 'int shared = 1; int NAME(void) { return 1; }' > f.c
for arch in i686 x86_64 aarch64 arm64ec thumbv7; do
    clang-22 --target=$arch-pc-windows-msvc -DNAME=f_$arch -c f.c -o $arch.obj
    clang-22 --target=$arch-pc-windows-msvc -DNAME=lto_$arch -flto -c f.c -o $arch.bc
done
cp $T/sycl/fill.obj one/a_name_longer_than_sixteen.obj
cp x86_64.obj two/b.obj
printf 'LIBRARY a_long_name_of_a.dll\nEXPORTS\nplain\nvalue DATA\n?method@C@@QEAAXXZ\n' > x.def
llvm-lib-22 /machine:arm64ec /def:x.def /out:ec-import.lib
llvm-lib-22 /machine:x64 /def:x.def /out:import.lib
llvm-lib-22 /out:two.lib two/b.obj x86_64.bc
llvm-ar-22 rc nested.lib two.lib x86_64.obj
cd ..

works 'tool /out:x.lib x86_64.obj one/*.obj two/b.obj x86_64.obj && tool /list x.lib'
works 'tool /out:x.lib x86_64.obj two.lib import.lib one/*.obj && tool /list x.lib'
works 'tool /out:x.lib nested.lib && tool -unheard-of i686.obj i686.bc && tool thumbv7.obj'
works 'LIB="$PWD/one;;two" tool /out:x.lib b.obj a_name_longer_than_sixteen.obj'
works 'tool /llvmlibempty /out:x.lib && tool /ignore:emptyoutput /out:y.lib && tool /llvmlibindex:no x86_64.obj'
works 'tool /llvmlibthin /out:two/x.lib x86_64.obj two/b.obj && llvm-nm-22 --print-armap two/x.lib && rm two/x.lib'
for machine in arm64ec arm64x; do
    works "tool /machine:$machine /out:x.lib {arm64ec,aarch64,x86_64}.{obj,bc} ec-import.lib"
    works "tool /machine:$machine /out:x.lib x86_64.obj && tool /machine:$machine /out:y.lib aarch64.obj"
done
for mixture in "/machine:arm64ec arm64ec.obj i686.obj" "/machine:arm64x thumbv7.obj" "/machine:arm64 arm64ec.obj" \
    "/machine:x64 arm64ec.obj" "x86_64.obj i686.bc" "aarch64.obj x86_64.obj" "/machine:x86 x86_64.bc"; do
    fails "tool /out:x.lib $mixture"
done

# Rewriting a library keeps its second index.
llvm-lib-22 /machine:arm64ec /out:ec.lib files/{x86_64,aarch64}.obj
cp ec.lib again.lib
fatbundle ar s again.lib
cmp ec.lib again.lib
