# `replace`, `pack` and `pack --manifest` change a CUDA fatbin, and store each entry as it or its neighbours were.
flags() { od -An -tx2 -j56 -N2 "$1" | xargs; }
fatbundle extract $T/cuda/plain.fatbin -o parts
cubin=$(echo parts/*sm_80*.cubin)
for name in plain lz4 zstd; do
    old=$T/cuda/$name.fatbin
    fatbundle replace $old --image sm_80="$cubin" -o replaced.fatbin
    fatbundle thin $old --drop sm_80 -o thin.fatbin
    fatbundle pack thin.fatbin --image sm_80="$cubin" -o added.fatbin
    fatbundle extract $old --host -o $name
    fatbundle pack --manifest $name -o rebuilt.fatbin
    equal "$(flags replaced.fatbin) $(flags rebuilt.fatbin)" "$(flags $old) $(flags $old)"
    for new in replaced added rebuilt; do
        equal "$(digests $new.fatbin)" "$(digests $old)"
        [ $name = plain ] || smaller $new.fatbin $T/cuda/plain.fatbin
    done
done
status 2 fatbundle replace $T/cuda/cuda.o --image sm_90="$cubin" -o never
says 'compiled for sm_80'
status 2 fatbundle replace $T/cuda/cuda.o --image compute_90="$cubin" --force -o never
says 'cannot hold cubin as compute_90'
status 2 fatbundle pack $T/host/x86_64.o --image sm_80="$cubin" -o never
says 'no CUDA fatbin'
absent never
