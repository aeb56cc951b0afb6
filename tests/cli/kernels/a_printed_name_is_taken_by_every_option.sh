# Members, targets and kernels are selected by the names that the reports print: with escapes, shortened, or as a
# template.
. $TESTS/common/kernels.sh
cp $T/cuda/cuda.o $'gr\xf6sse.o'
cp $T/hip/kernel.o $'tab\t.o'
ar qc lib.a $'gr\xf6sse.o' $'tab\t.o' $'tab\t.o'
prints 'tab\t.o#2' fatbundle kernels lib.a
says 'gr\xf6sse.o'
prints '"gr\\xf6sse.o"' fatbundle size --json --by member lib.a
equal "$(targets lib.a --member 'gr\xf6sse.o')" "sm_80 sm_90 compute_90"
equal "$(kernel_rows index lib.a --member 'tab\t.o#2' | xargs)" "5 6"

echo code > image
fatbundle pack --image hip-odd_=image -o odd.bundle
sed -i $'s/hip-odd_/hip-odd\e/' odd.bundle
prints 'odd\u{1b}' fatbundle list odd.bundle
prints "1 image" fatbundle list odd.bundle --target "$(grep -o 'hip-odd[^ ]*' <<< "${said-}")"

long=$(printf 'x%.0s' {1..300})
printf '.version 8.0\n.entry %s() { ret; }\n' _Z4fillI300${long}Evv _ZN5OuterIiE3runEv other > k.ptx
status 0 script -qec "stty cols 120; fatbundle kernels k.ptx --kernel fill" /dev/null
equal "$(kernel_rows name k.ptx --kernel "$(grep -o 'fill<.*>' <<< "${said-}")")" _Z4fillI300${long}Evv
prints " Outer::run" fatbundle size k.ptx --by template
equal "$(kernel_rows name k.ptx --kernel Outer::run)" _ZN5OuterIiE3runEv
