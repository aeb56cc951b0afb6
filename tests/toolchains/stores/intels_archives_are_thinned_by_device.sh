# Each device's member is selected by its GPU's name. What stays is an archive as ocloc writes it for fewer devices.
compile() { ocloc compile -q -file $SRC/add.cl -device $1 --format zebin -output $2 -output_no_suffix; }
compile tgllp,dg1,pvc several
several=$(ls several*)
members() { ar t $1 | grep -v '^pad_' | sort | xargs; }
member_for_pvc=$(ar t $several | grep '^64.12.60' | head -n 1)

fatbundle list $several --target pvc
status 1 fatbundle list $several --target mtl_h
fatbundle thin $several --for pvc -o thin.a
smaller thin.a $several
[[ $(members thin.a) != *@(64.12.0.|64.12.10.)* ]] || fail "other devices stay: $(members thin.a)"
cmp <(ar p $several $member_for_pvc) <(ar p thin.a $member_for_pvc)
equal "$(answers thin.a pvc)" native

fatbundle wrap --image spir64_gen=$several -o kernels.o
gcc -shared kernels.o -o libk.so
equal "$(answers libk.so tgllp,dg1,pvc)" "native native native"
fatbundle thin libk.so --for pvc -o thin.so
fatbundle extract thin.so -o parts
cmp parts/0-* thin.a
[ "$(answers thin.so tgllp)" != native ] || fail "tgllp has kept its code"
