# PTX and SPIR-V need no other tool. For machine code, a missing tool is named.
status 0 fatbundle kernels $T/cuda/lz4.fatbin --kernel shift --target compute_90 --disassemble
says ".visible .entry _Z5shiftPii(" "ret;"
never_says scale
status 0 fatbundle kernels $T/images/add.spv --kernel add_two --disassemble
says '"add_two"' OpTypeInt OpIAdd OpFunctionEnd
never_says add_one
status 2 fatbundle kernels $T/images/add.spv --disassemble
says "2 kernels match: add_one, add_two" --kernel
status 2 env PATH= "$(command -v fatbundle)" kernels $T/images/zebin --kernel add_one --disassemble
says "needs ocloc"
status 2 fatbundle kernels $T/sycl/scale.o --kernel ScaleKernel --disassemble
says llvm-dis
