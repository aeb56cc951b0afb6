# `repair` mends each file of a folder or wheel, keeps all else, and writes nothing where one cannot be mended.
mkdir -p tree/demo
fatbundle thin $T/hip/libkernels.so --keep gfx90a -o tree/demo/libkernels.so
cp $T/sycl/lost tree/demo/app
echo 'print("hello")' >tree/demo/__init__.py
chmod 640 tree/demo/__init__.py
make_wheel tree demo-1.0-py3-none-linux_x86_64.whl
donors=(--from "$T/hip/libkernels.so" --from "$T/sycl/good")

for input in tree demo-*.whl; do
    finds kernel-missing $input
    status 2 fatbundle repair $input --from $T/hip/libkernels.so -o never/
    says demo/app --exclude
    absent never
done

prints "repaired and verified" fatbundle repair tree "${donors[@]}" -o mended
fatbundle repair demo-*.whl "${donors[@]}" -o dist/
passes mended dist/demo-1.0-py3-none-linux_x86_64.whl
equal "$(digests mended)" "$(digests $T/hip/libkernels.so $T/sycl/good)"
equal "$(digests dist)" "$(digests mended)"
equal "$(cd mended && find . -printf '%p %m\n' | sort)" "$(cd tree && find . -printf '%p %m\n' | sort)"
prints "nothing to repair" fatbundle repair mended "${donors[@]}" --in-place

fatbundle repair tree --from $T/hip/libkernels.so --exclude app --in-place
cmp tree/demo/app $T/sycl/lost
equal "$(digests tree)" "$(digests $T/hip/libkernels.so)"
no_temporary_files
