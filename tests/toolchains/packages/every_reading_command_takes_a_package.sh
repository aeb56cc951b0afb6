# A file in a package, to any depth, serves wherever a file does. Links and copies count once.
. "$TESTS/common/packages.sh"
sample root
cp $T/sycl/good root/demo/good
wheel_of root
wheel=demo-1.0-py3-none-any.whl
tar -czf release.tar.gz $wheel
inner="release.tar.gz!$wheel!demo"
prints "$inner/lib/cuda.o" fatbundle list release.tar.gz
equal "$(fatbundle list --json $wheel | jq -r '[.files[].package] | unique[]')" $wheel
prints kernel_a fatbundle kernels "$inner/lib/libkernels.so"
gzip < $T/hip/libkernels.so > libkernels.so.gz
for file in "$inner/lib/libkernels.so.1" libkernels.so.gz; do
    equal "$(digests $file)" "$(digests $T/hip/libkernels.so)"
    status 0 fatbundle diff $file $T/hip/libkernels.so
    rm -rf parts
    fatbundle extract $file -o parts
    equal "$(file_digests parts/*.hsaco)" "$(digests $T/hip/libkernels.so)"
done
fatbundle extract $wheel -o all
equal "$(file_digests all/demo/lib/cuda.o/*.{cubin,ptx})" "$(digests $T/cuda/cuda.o)"
passes $T/cuda/cuda.o --manifest all/demo/lib/cuda.o
fatbundle extract root --target sm_90 -o some
equal "$(find some -name '*.cubin' | wc -l) $(find some -name manifest.json)" "1 some/demo/lib/cuda.o/manifest.json"
status 1 fatbundle extract $wheel --target sm_10 -o never
absent never

finds kernel-missing $T/sycl/lost --against "$inner/lib/libscale.a"
finds kernel-missing $T/sycl/lost --against $wheel
status 0 fatbundle verify $T/sycl/lost --with $wheel
for donor in "$inner/good" $wheel; do
    prints "repaired and verified" fatbundle repair $T/sycl/lost --from $donor -o app
done
status 2 fatbundle list "$wheel!cuda.o"
says "no such file" demo/lib/cuda.o

mkdir many
for number in {1..200}; do cp $T/host/x86_64.o many/$number.o; done
cp $T/sycl/lost many/broken
zip -qr many.zip many
finds kernel-missing many.zip
[ "$(wc -l <<< "${said-}")" -lt 12 ] || fail "too long: ${said-}"
