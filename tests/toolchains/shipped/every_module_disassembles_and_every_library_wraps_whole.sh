# Every shipped SPIR-V module disassembles, and every shipped library wraps without a difference.
for file in $TOOLCHAINS/mkl-dft/lib/libmkl_sycl_dft.so.6 $(find $TOOLCHAINS/dpnp-linux -name '*.so'); do
    [ -n "$(targets $file)" ] || continue
    rm -rf parts
    fatbundle extract $file --disassemble -o parts
    equal "$(find parts -name '*.spv' | wc -l)" "$(grep -rl OpMemoryModel parts --include='*.spvasm' | wc -l)"
    fatbundle wrap --manifest parts/manifest.json -o wrapped.o
    fatbundle diff $file wrapped.o --target 'sycl-*'
    equal "$(targets wrapped.o | wc -w)" "$(targets $file | xargs -n1 | grep -c ^sycl-)"
done
fatbundle extract $T/sycl/good --disassemble -o small
equal "$(grep -o 'Op[A-Za-z]*' small/*.spvasm)" "$(spirv-dis --raw-id small/*.spv | grep -o 'Op[A-Za-z]*')"
