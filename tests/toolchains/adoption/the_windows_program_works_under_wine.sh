# The Windows build packs, archives, verifies and repairs under Wine.
. "$TESTS/common/main_job.sh"
. "$TESTS/common/release.sh"
unzip -qj $RELEASE/*-windows.zip '*/fatbundle.exe'
unzip -p $RELEASE/*-win_amd64.whl '*/scripts/fatbundle.exe' | cmp - fatbundle.exe
cp $T/host/x86_64.obj $T/images/add.spv $T/sycl/{good,lost}.exe .
mingw -shared $TESTS/toolchains/process_prng.c -ladvapi32 -o bcryptprimitives.dll
with_windows_runtime
does_the_main_job wine fatbundle.exe

mkdir sub
wine fatbundle.exe pack x86_64.obj --image spir64=add.spv -o 'sub\fat.obj'
fatbundle pack x86_64.obj --image spir64=add.spv -o native.obj
cmp sub/fat.obj native.obj
printf '"sub\\fat.obj"\r\n' > objects.rsp
wine fatbundle.exe lib /OUT:x.lib @objects.rsp
lld-link-22 /dll /noentry /nodefaultlib /export:triple x.lib /out:x.dll
for _ in 1 2; do
    wine fatbundle.exe ar rcs x.a @objects.rsp
done
equal "$(ar t x.a)" fat.obj
prints add_one wine fatbundle.exe list --kernels x.lib x.a
status 0 wine fatbundle.exe verify good.exe
status 1 wine fatbundle.exe verify lost.exe
says kernel-missing
wine fatbundle.exe repair lost.exe --from good.exe -o lost.exe
prints "1 kernels" wine lost.exe
no_temporary_files
