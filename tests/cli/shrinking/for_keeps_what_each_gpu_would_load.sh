# `--for` chooses in each module by the runtime's rules, and the GPUs' answers stay.
keeps() {
    fatbundle thin "$T/$1" "${@:3}" -o out
    equal "$(targets out)" "$2"
}
keeps cuda/cuda.o sm_90 --for sm_90
keeps cuda/cuda.o sm_80 --for 'RTX 4090'
keeps cuda/cuda.o compute_90 --for sm_120
keeps cuda/cuda.o 'sm_80 sm_90' --for 8.6,9.0
keeps cuda/cuda.o 'sm_80 compute_90' --for a100 --keep-portable
keeps cuda/cuda.o 'sm_80 sm_90' --for a100 --keep sm_90
keeps hip/libkernels.so "$(targets $T/hip/libkernels.so --target gfx90a)" --for gfx90a:xnack+
passes out
status 0 fatbundle thin $T/cuda/cuda.o --for sm_90,sm_75 -o out
says 'none of its device code runs on sm_75'
status 0 fatbundle thin $T/cuda/cuda.o --for gfx90a -o out
says 'no code is for that maker'
cmp out $T/cuda/cuda.o
status 2 fatbundle thin $T/cuda/cuda.o --for sm_90 --drop sm_90 -o never
status 2 fatbundle thin $T/cuda/cuda.o --for sm90x -o never
absent never

# A library that links at run time may hand the PTX to its linker.
echo 'void nvJitLinkCreate(void); void use(void) { nvJitLinkCreate(); }' > linker.c
printf '.section .nv_fatbin, "a"\n.incbin "%s"\n.section .note.GNU-stack\n' $T/cuda/plain.fatbin | as -o fatbin.o
gcc -shared fatbin.o -o plain.so
gcc -shared -fPIC fatbin.o linker.c -o linking.so
fatbundle thin plain.so --for sm_90 -o plain.so
fatbundle thin linking.so --for sm_90 -o linking.so
equal "$(targets plain.so), $(targets linking.so)" 'sm_90, sm_90 compute_90'
