# HIP takes the exact processor. SPIR-V serves every Intel GPU, and so does the SPIR-V inside a zebin.
equal "$(answers $T/hip/libkernels.so 'mi250x;gfx90a:xnack+;gfx942;gfx1100;gfx1101')" "native native no native no"
equal "$(answers $T/hip/kernel-compressed.o gfx90a,gfx908)" "native no"
equal "$(answers $T/hip/kernel-rdc.o gfx90a,gfx908)" "native no"
equal "$(answers $T/sycl/good pvc,tgllp,h100)" "jit jit no"
equal "$(answers $T/images/zebin tgllp,pvc)" "native jit"

# What was not read could hold anything.
printf '\xcf\xfa\xed\xfe\7\0\0\1\0\0\0\0' > apple.o
ar rcS mixed.a apple.o $T/hip/kernel.o
equal "$(answers mixed.a gfx90a,gfx942)" "unknown unknown"
status 1 fatbundle verify --strict --runs-on gfx90a mixed.a
says "undecided[gpu-unknown]"
