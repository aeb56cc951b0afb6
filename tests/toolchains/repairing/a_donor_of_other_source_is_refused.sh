# Other host functions, other arguments and other code each show other source. Another optimisation level does not.
. "$TESTS/common/finishing.sh"
scale
plain_link main.o scale.o -o lost
sed 's/) \* k/) + k/; s/return s;/if (s < 0) q.wait(); return s;/' $SRC/scale.cpp >other.cpp
sycl -O2 -fPIC -c other.cpp
vendor_link main.o other.o -o other
status 2 fatbundle repair lost --from other --embed -o never
says "other source" "host functions differ"

cached slow.o sycl -O1 -fPIC -c $SRC/scale.cpp
vendor_link main.o slow.o -o slow
fatbundle repair lost --from slow --embed -o app
prints sum=14850 ./app

# kernel OUTPUT TYPE FACTOR GPU...
kernel() {
    local gpu flags=()
    for gpu in "${@:4}"; do flags+=(-gencode "arch=compute_$gpu,code=sm_$gpu"); done
    echo "extern \"C\" __global__ void k(int *p, $2 x) { *p = $3 * x; }" >k.cu
    "$CUDACXX" "${flags[@]}" -fatbin k.cu -o $1
}
kernel own.fatbin int 3 80
kernel arguments.fatbin long 3 90
kernel code.fatbin int 5 80 90
kernel same.fatbin int 3 80 90
status 2 fatbundle repair own.fatbin --from arguments.fatbin -o never
says "other arguments"
status 2 fatbundle repair own.fatbin --from code.fatbin -o never
says "other code for sm_80"
absent never
fatbundle repair own.fatbin --from same.fatbin -o whole.fatbin
equal "$(digests whole.fatbin)" "$(digests same.fatbin)"
