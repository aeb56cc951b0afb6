# A profile that would leave no kernel, or that may lack some, is refused, and nothing is written.
. $TESTS/common/hollowing.sh
refuses() {
    status 2 fatbundle thin libused.so --for h100 "${@:2}" -o slim.so
    says "$1"
    absent slim.so
}
echo '{"traceEvents": [{"cat": "cpu_op", "name": "aten::add"}]}' > cpu.json
refuses 'has no kernel' --used cpu.json
: > empty.txt
refuses 'has no kernel' --used empty.txt
echo triton_fused > other.txt
refuses "none of this profile's kernels" --used launched.txt --used other.txt
head -c 3000 $T/profiles/torch.json > cut.json
refuses 'no whole trace' --used cut.json
refuses 'no text' --used libused.so
status 1 fatbundle thin libused.so --for h100 --used launched.txt --keep-kernel addd -o slim.so
says "no kernel matches 'addd'"
absent slim.so

status 2 fatbundle thin libused.so --used launched.txt --recompress -o slim.so
says --for

# The code of a hollow kernel is gone, so a later profile cannot have it.
fatbundle thin libused.so --for h100 --used launched.txt -o libused.so
echo add_one > more.txt
refuses 'hollow already: add_one' --used more.txt
