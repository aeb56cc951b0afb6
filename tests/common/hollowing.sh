# What the tests of `thin --used` share: libused.so, with the six kernels of used.cu, and a list of the three launched.
gcc -shared $T/cuda/used.o -o libused.so
printf '%s\n' add 'demo::fill<4, false, float>' 'demo::apply<demo::Twice>' > launched.txt

# whole_kernels FILE: the short names of the kernels for sm_90 that are not hollow, sorted, on one line.
whole_kernels() {
    fatbundle kernels --json "$1" --target sm_90 |
        json '.files[].kernels[] | select(.hollow | not) | .demangled' |
        grep -oE 'add(_one)?$|fill<[0-9]|Twice>|Sine>' | LC_ALL=C sort -u | xargs
}
# shellcheck disable=SC2034 # The tests read it.
LAUNCHED='Twice> add fill<4'
