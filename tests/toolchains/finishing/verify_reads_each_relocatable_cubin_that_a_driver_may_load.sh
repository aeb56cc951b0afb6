# A relocatable cubin in a linked file is read unless the device link has machine code for its target.
. "$TESTS/common/finishing.sh"
part kernel.o 2
part core.o 4

# linked OUTPUT ARCHITECTURE...: a library whose device link is for these.
linked() {
    local gpus=() number
    for number in "${@:2}"; do gpus+=(-gencode "arch=compute_$number,code=sm_$number"); done
    "$CUDACXX" -dlink "${gpus[@]}" kernel.o core.o -o link.o
    echo 'int run_a(int); int main(int count, char **) { return count > 1 && run_a(1); }' > main.cpp
    g++ main.cpp kernel.o core.o link.o $CUDA_RUNTIME -o "$1"
}

# damage FILE SECTION: spoils the first byte of the first image there, which follows two headers.
damage() {
    local start header_size
    start=$((0x$(objdump -h "$1" | awk -v name="$2" '$2 == name { print $6 }')))
    header_size=$(od -An -tu4 -j$((start + 20)) -N4 "$1")
    flip "$1" $((start + 16 + header_size))
}

linked both 80 90
linked one 90
passes both
# The first relocatable cubin is for sm_80.
for file in both one; do
    cp $file good
    damage $file __nv_relfatbin
    status 1 fatbundle verify $file --against good
done
passes both
finds damaged one
