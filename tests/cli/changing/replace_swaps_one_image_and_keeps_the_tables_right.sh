# `replace` changes exactly one image and its symbol table, and refuses an unclear choice.
spv=$T/images/add.spv
status 2 fatbundle replace $T/sycl/libscale.a --image spir64=$spv -o never
says "lacks 2 kernels" --force
status 2 fatbundle replace $T/sycl/libscale.a --image spir64=$SRC/host.c -o never
says "no known device code"
status 0 fatbundle replace $T/sycl/libscale.a --image spir64=$spv --force -o lib.a
says "lacks 2 kernels"
equal "$(digests lib.a)" "$(file_digests $spv)"
prints add_one readelf -p .tgtsym lib.a
never_says ScaleKernel
ar rcs two.a $T/hip/kernel.o $T/hip/kernel-compressed.o
status 2 fatbundle replace two.a --image gfx90a=$spv -o out
says "index 1 (kernel.o" "index 3"
fatbundle replace two.a --image gfx90a=$spv --member kernel-compressed.o --force -o out
equal "$(digests out --index 3)" "$(file_digests $spv)"
equal "$(digests out --index 1)" "$(digests two.a --index 1)"
fatbundle replace $T/containers/two.offload --image gfx90a=$spv --force -o out
equal "$(digests out)" "$(file_digests $spv $spv)"
status 1 fatbundle replace two.a --image gfx906=$spv -o never
status 2 fatbundle replace $T/cuda/cuda.o --image sm_90=$spv -o never
absent never
