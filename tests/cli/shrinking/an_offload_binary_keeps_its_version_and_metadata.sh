# Each command writes an offload binary of version 2 as LLVM does: with its metadata entries and its binary values.
cp $TESTS/../format-spec/tests/samples/metadata{,-thinned}.offload .
id=openmp-amdgcn-amd-amdhsa--gfx90a

fatbundle thin metadata.offload --drop gfx90a -o thinned
cmp thinned metadata-thinned.offload

printf first > first
printf 'a longer image' > other
fatbundle replace metadata.offload --image $id=other -o replaced
grep -q 'a longer image' replaced
fatbundle replace replaced --image $id=first -o back
cmp back metadata.offload

fatbundle extract metadata.offload -o parts
fatbundle pack --manifest parts -o packed
cmp packed metadata.offload

fatbundle pack metadata.offload --image ${id/90a/942}=other -o more
equal "$(targets more)" "$id ${id/90a/1100} ${id/90a/942}"
fatbundle thin more --drop gfx942 -o fewer
cmp fewer metadata.offload

# In an object, the metadata also outlasts the last image of its binary.
cat metadata.offload $T/containers/two.offload > section
objcopy --add-section .llvm.offloading=section $T/host/x86_64.o fat.o
fatbundle thin fat.o --keep spirv64 --force -o thin.o
grep -q between thin.o
equal "$(grep -c second thin.o)" 0
