# A module with other references stays whole in the host, with its bytes in the summary. Other inputs are refused.
. "$TESTS/common/splitting.sh"
layout 'module first, 300000, 20000' 'module second, 200000, 9000' 'pointer second' 'hidden constant, 40000, 5000'
build -shared
splits
says 'stay in the host: a pointer outside' "stay in the host: it lies among the host's own data"
fatbundle split original --for sm_90 --json -o out > report.json
[ "$(json '[.stays_in_host[].size] | add' < report.json)" -gt 254000 ] || fail "too few bytes are said to stay"
status 2 fatbundle split original --for sm_90 --optional -o never
says 'gives wrong results' 'leave out --optional'
absent never
prints 'would still run' fatbundle split original --for sm_90 --optional --force -o out
rm sm80-*.companion
./app > after
equal "$(grep -v sm_999 after)" "$(grep -v 'module0 sm_80' before)"

refuses() {
    status 2 fatbundle split "${@:2}" -o never
    says "$1"
    absent never
}
refuses 'only programs and shared libraries' $T/cuda/cuda.o --for sm_90
refuses 'only ELF files for x86-64 and AArch64' $T/sycl/good.exe --for sm_90
refuses 'no loaded CUDA fatbin or HIP bundle' $T/sycl/good --for sm_90
refuses 'no device code' "$(type -P true)" --for sm_90
refuses 'no object, library' main.c --for sm_90
refuses 'written by `split`' $file --for sm_90
refuses 'runs on sm_75' original --for sm_90 --for t4
refuses 'runs on gfx90a' original --for gfx90a
refuses 'more than one --for names sm_90' original --for h100 --for h200
refuses 'only the code of CUDA and HIP' original --for pvc
tar -cf a.tar original
refuses 'only wheels' a.tar --for sm_90
cat original main.c > appended.so
refuses 'appended' appended.so --for sm_90
status 2 fatbundle split original --for sm_90 -o main.c
says 'must be a folder'
no_temporary_files
