# Files are paired through versions and auditwheel's hashes, and the GPUs that were gained and lost are named.
mkdir -p old/x-1.0.libs new/x-1.1.libs
cp $T/hip/kernel.o old/x-1.0.libs/libk-0a1b2c3d.so.1
cp $T/cuda/cuda.o old/x-1.0.libs/libsame.so.1.0
cp $T/cuda/cuda.o new/x-1.1.libs/libsame.so.1.1
fatbundle thin $T/hip/kernel.o --drop gfx1100 -o new/x-1.1.libs/libk-99ffeedd.so.2
tar czf old.tgz -C old .
tar czf new.tgz -C new .
for pair in 'old new' 'old.tgz new.tgz' 'old new.tgz'; do
    status 1 fatbundle diff $pair
    says "differs in 1 file" "GPUs lost (native → no): gfx1100" libk-99ffeedd.so.2 "-3.7 KiB"
    never_says libsame
done
prints "is the same" fatbundle diff old old.tgz
status 1 fatbundle diff new old --kernels --format markdown
says "GPUs gained (no → native): gfx1100" "| added | \`gfx1100\` | 48 | 2 | 0 | \`kernel_a\` |"
status 1 fatbundle diff old new --format github
says "::error title=GPUs::GPUs lost"
status 1 fatbundle diff old new --json
equal "$(json '.gpus[] | "\(.gpu) \(.change)"' <<< "${said-}")" "gfx1100 lost"
equal "$(json '.files[].old' <<< "${said-}")" old/x-1.0.libs/libk-0a1b2c3d.so.1

# A file that cannot be read is never the same.
head -c 3000 $T/cuda/cuda.o > new/x-1.1.libs/libsame.so.1.1
status 2 fatbundle diff old new
says libsame.so.1.1 libk-99ffeedd
never_says sm_80
