# Images in an inner archive are numbered after the others, checked, extracted, and thinned in place.
ar rcs inner.a $T/hip/kernel.o
ar rcs outer.a inner.a $T/cuda/cuda.o
equal "$(targets outer.a)" "$(targets $T/cuda/cuda.o) $(targets $T/hip/kernel.o)"
fatbundle extract outer.a --host -o parts
fatbundle pack --manifest parts -o rebuilt.a
equal "$(digests rebuilt.a)" "$(digests $T/cuda/cuda.o $T/hip/kernel.o)"
fatbundle thin outer.a --drop gfx1100 -o thin.a
ar x thin.a inner.a
equal "$(targets inner.a)" hipv4-amdgcn-amd-amdhsa--gfx90a
head -c 3000 $T/sycl/libscale.a > cut.a
ar rcS broken.a cut.a
finds damaged broken.a
