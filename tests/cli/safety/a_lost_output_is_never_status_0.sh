# A reader that leaves may cut a report short, but not the work or the verdict. Data that it cuts short is a failure.
piped() { "$@" | head -c 1 > /dev/null; }
head -c 2000000 /dev/zero > large.bin
cp $T/hip/kernel.o .
mapfile -t many < <(printf 'kernel.o\n%.0s' {1..700})
for command in list size kernels gpus verify; do
    status 2 piped fatbundle $command --json "${many[@]}" missing.o
    status 2 piped fatbundle $command "${many[@]}" missing.o
done

pack=(fatbundle pack --image hip-amdgcn-amd-amdhsa--gfx90a=large.bin)
status 2 piped "${pack[@]}" -o -
says_nothing
mkfifo pipe
head -c 1 pipe > /dev/null &
status 2 "${pack[@]}" -o pipe
says "Broken pipe"

bundler=(fatbundle clang-offload-bundler -type=bc
    "-targets=host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa--gfx90a")
"${bundler[@]}" -input=large.bin -input=kernel.o -output=both.bc
status 1 piped "${bundler[@]}" -unbundle -input=both.bc -output=- -output=device.bc
says "no other output was written"
absent device.bc

status 2 bash -c 'ulimit -f 100 && fatbundle pack --image hip-amdgcn-amd-amdhsa--gfx90a=- -o never < <(cat large.bin)'
says "too large"
for command in "repair $T/sycl/libscale.a --from $T/sycl/good" "thin kernel.o --for gfx90a"; do
    fatbundle $command -o file
    fatbundle $command -o /dev/stdout | cmp - file
done
no_temporary_files
