# Stripped device sections are restored only from an object with the same host code.
mkdir originals
cp $T/sycl/scale.o originals/renamed.o
cp $T/openmp/omp_lib.o originals/scale.o
objcopy -w -R '__CLANG_OFFLOAD*' -R .tgtsym $T/sycl/scale.o scale.o
objcopy -R .llvm.offloading $T/openmp/omp_lib.o omp.o
ar rcs libx.a scale.o omp.o
status 2 fatbundle repair libx.a --from originals/scale.o -o out.a
says ScaleKernel
absent out.a
prints "host code is identical" fatbundle repair libx.a --from originals -o out.a
equal "$(digests out.a --member scale.o)" "$(digests $T/sycl/scale.o)"
equal "$(digests out.a --member omp.o)" "$(digests $T/openmp/omp_lib.o)"
fatbundle repair out.a --from originals -o twice.a
cmp out.a twice.a

ar rcs spirv.a $T/sycl/scale-spirv.o
PATH=$(dirname "$(command -v fatbundle)") fatbundle repair spirv.a -o spirv.a
prints ScaleKernel readelf -p .tgtsym spirv.a
