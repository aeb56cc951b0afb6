# An offloaded region is shown up to the next function. Without such an objdump, the error says which to get.
status 2 env PATH="$(dirname "$(command -v fatbundle)")" fatbundle kernels --disassemble $T/mic/tripleMIC.o
says x86_64-k1om-linux-objdump MPSS

mkdir bin
ln -s $K1OM-objdump bin/x86_64-k1om-linux-objdump
export PATH=$PWD/bin:$PATH
k1om calls.o $SRC/mic.S -DNAME=triple -DBUILD=icc01 -DDEFINES=later
for file in calls.o $T/mic/device.so $T/mic/program; do
    prints jmp fatbundle kernels --disassemble --kernel triple $file
    never_says "ret"
done
