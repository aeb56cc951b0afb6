# Repaired programs and libraries of every linker still run after strip and patchelf.
scale
for linker in bfd gold lld "bfd -no-pie" "lld -no-pie" "bfd -Wl,-z,pack-relative-relocs,-z,now"; do
    plain_link -fuse-ld=$linker main.o libscale.a -o lost
    plain_link -fuse-ld=${linker%% *} -shared scale.o -o libshared.so
    g++ main.o -L. -lshared -Wl,-rpath,'$ORIGIN':$DPCPP/lib -o user
    fatbundle repair libshared.so --from $T/sycl/good -o libshared.so
    for tool in true strip llvm-strip-22 "patchelf --set-rpath $DPCPP/lib:/nowhere/in/particular" \
        "patchelf --add-needed libm.so.6"; do
        rm -f app.kernels.so
        fatbundle repair lost --from $T/sycl/good -o app
        cp libshared.so kept.so
        for file in app app.kernels.so libshared.so; do
            status 0 $tool $file
            says_nothing
        done
        prints sum=14850 ./app
        prints sum=14850 ./user
        passes app libshared.so
        mv kept.so libshared.so
    done
done
g++ main.o -L. -lshared -Wl,-rpath,'$ORIGIN':$DPCPP/lib -o user
prints sum=14850 ./user
