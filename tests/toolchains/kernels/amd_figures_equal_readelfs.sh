# The figures of every kernel in rocRAND equal the note as LLVM prints it.
. $TESTS/common/kernels.sh
library=$TOOLCHAINS/corpus/rocrand/unpacked/usr/lib/x86_64-linux-gnu/librocrand.so.1.1
fatbundle extract $library -o images
for image in images/*.hsaco; do
    $LLVM/bin/llvm-readelf --notes $image | awk '
        /^(  - |    )\./ { sub(/^ *(- )?\./, ""); note[substr($1, 1, length($1) - 1)] = $2 }
        /^wavefront_size/ {
            print note["name"], note["vgpr_count"], note["sgpr_count"], note["group_segment_fixed_size"],
                note["private_segment_fixed_size"], note["vgpr_spill_count"] + note["sgpr_spill_count"],
                note["max_flat_workgroup_size"]
        }'
done | sort > theirs
kernel_rows "name registers scalar_registers shared stack spills max_threads" $library | sort > ours
grep -q _Z ours
cmp ours theirs
