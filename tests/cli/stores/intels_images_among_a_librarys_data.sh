# Zebins and SPIR-V without a container are listed and extracted. They stay, and stand in for no other code.
. $TESTS/common/stores.sh
echo 'some text of the host' > text
images=("$T"/images/{zebin,add.spv})
library_of lib.so "${images[@]}" text

equal "$(targets lib.so)" "spir64_gen spir64"
equal "$(digests lib.so)" "$(file_digests "${images[@]}")"
equal "$(fatbundle size --json lib.so | json .total.device)" "$(cat "${images[@]}" | wc -c)"
fatbundle extract lib.so --target spir64 -o parts
cmp parts/*.spv $T/images/add.spv
passes lib.so

# Intel's driver is such a library, and makes no program run on its GPUs.
mkdir app
cp lib.so $T/hip/libkernels.so app
finds gpu-unsupported app --runs-on pvc
fatbundle thin app --for gfx90a -o thin
cmp lib.so thin/lib.so
status 2 fatbundle thin lib.so --drop spir64 --force -o never.so
says "cannot be changed"

# No runtime finds a kernel that nothing registers.
fatbundle extract $T/sycl/good -o good
printf '.section .note.GNU-stack, "", @progbits\n.section .rodata\n.balign 4\n.incbin "%s"\n' good/*.spv |
    cc -c -x assembler - -o images.o
cc -shared $T/sycl/scale.o images.o -o lost.so
equal "$(targets lost.so | xargs -n1 | grep -cx spir64)" 1
finds kernel-missing lost.so

# `wrap` registers what its source registers, and no more.
fatbundle wrap --from $T/sycl/good -o registered.o
printf '.section .note.GNU-stack, "", @progbits\n.section .rodata\n.balign 4\n.incbin "%s"\n' $T/images/add.spv |
    cc -c -x assembler - -o data.o
cc -shared registered.o data.o -o both.so
fatbundle extract both.so -o both
equal "$(find both -name '*.spv' | wc -l)" $(($(find good -name '*.spv' | wc -l) + 1))
for source in "--from both.so" "--manifest both/manifest.json"; do
    fatbundle wrap $source -o again.o
    equal "$(digests again.o)" "$(digests registered.o)"
done
