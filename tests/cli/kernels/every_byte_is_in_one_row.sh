# Whatever the rows are, they add up to the size of the files.
for by in target file member section kernel template; do
    fatbundle size --json --by $by $T/{cuda,hip,sycl,mic,openmp,images,containers} > sizes.json
    equal "$(json '.files | length >= 30' < sizes.json)" true
    is_empty json '.files[] | select(.size != ([.rows[].size] | add)) | .path' < sizes.json
done

# row NAME ARGUMENTS...: the size, count and repeated bytes of that row.
row() {
    fatbundle size --json "${@:2}" |
        json '.files[0].rows[] | select(.name == $name) | "\(.size) \(.count) \(.repeated)"' name="$1"
}
fatbundle extract $T/hip/kernel.o --target gfx90a -o parts
text=$(readelf -SW parts/*.hsaco | sed -n 's/.* \.text  *PROGBITS  *[0-9a-f]* [0-9a-f]* \([0-9a-f]*\) .*/\1/p')
equal "$(row .text parts/*.hsaco --by section)" "$((16#$text)) 1 0"
prints "debug data in the images" fatbundle size $T/cuda/cuda.o --by section
says .debug_frame '.text.*'

# Each of these kernels has 27 bytes, from `.entry` to its last brace.
{ echo .version 8.0 && printf '.entry _Z1fILi%dEEvv(){ret;}\n' 1 2 3; } > a.ptx
cp a.ptx b.ptx
ar rc lib.a a.ptx b.ptx
equal "$(row f a.ptx --by template)" "81 3 0"
equal "$(row f lib.a --by template)" "162 3 81"
prints "stored more than once for a target: 3 kernels" fatbundle size lib.a
