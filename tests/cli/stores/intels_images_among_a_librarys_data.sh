# Zebins and SPIR-V without a container are listed, extracted and judged. They stay, as a driver may compile them.
. $TESTS/common/stores.sh
echo 'some text of the host' > text
images=("$T"/images/{zebin,add.spv})
library_of lib.so "${images[@]}" text

equal "$(targets lib.so)" "spir64_gen spir64"
equal "$(digests lib.so)" "$(file_digests "${images[@]}")"
equal "$(fatbundle size --json lib.so | json .total.device)" "$(cat "${images[@]}" | wc -c)"
fatbundle extract lib.so --target spir64 -o parts
cmp parts/*.spv $T/images/add.spv
equal "$(answers lib.so tgllp,pvc)" "jit jit"
passes lib.so --runs-on pvc

fatbundle thin lib.so --for pvc -o thin.so
cmp lib.so thin.so
status 2 fatbundle thin lib.so --drop spir64 --force -o never.so
says "cannot be changed"
