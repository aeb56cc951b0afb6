# `pack --manifest` and `wrap --manifest` replace none of the manifest's files, are no more open than those, and refuse
# an edit that loses code.
ar rcs lib.a $T/sycl/{scale,device}.o $T/hip/kernel.o
fatbundle extract lib.a --host -o parts
before=$(file_digests parts/*)
for file in parts/*; do
    for command in pack wrap; do
        status 2 fatbundle $command --manifest parts -o $file
        says "would replace this input"
    done
done
equal "$(file_digests parts/*)" "$before"

chmod 600 parts/host-kernel.o
fatbundle pack --manifest parts -o private.a
equal "$(stat -c %a private.a)" 600
chmod 644 parts/host-kernel.o
chmod 600 parts/*.spv
fatbundle wrap --manifest parts -o private.o
equal "$(stat -c %a private.o)" 600

# A part replaces no file with other members, even if those are as many.
fatbundle extract lib.a --host --member kernel.o -o one
ar rcs other.a $T/host/x86_64.o
status 2 fatbundle pack --manifest one -o other.a
says "the rest would be lost"
equal "$(ar t other.a)" x86_64.o

json 'del(.images[].sha256)' < one/manifest.json > edited
mv edited one/manifest.json
fatbundle pack --manifest one -o same.a
cp one/*gfx90a* one/*gfx1100*
status 2 fatbundle pack --manifest one -o never
says gfx90a --force
fatbundle extract $T/sycl/scale-spirv.o --host -o spirv
json 'del(.images[].sha256)' < spirv/manifest.json > edited
mv edited spirv/manifest.json
cp $T/images/add.spv spirv/*.spv
status 2 fatbundle pack --manifest spirv -o never
says "lacks 2 kernels"
absent never
prints warning fatbundle pack --manifest spirv --force -o forced.o
