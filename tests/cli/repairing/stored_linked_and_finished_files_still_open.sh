# The thinned, embedded and finished files that a release wrote are read whole, and can be changed further.
stored=$T/stored/linked-and-finished
passes $stored/thinned-cuda --runs-on h100
finds gpu-unsupported $stored/thinned-cuda --runs-on a100
equal "$(targets $stored/thinned-cuda)" "sm_90 sm_90 sm_90"
fatbundle thin $stored/thinned-cuda --for h100 --recompress -o smaller
equal "$(./smaller | cut -d' ' -f1,2)" "$($stored/thinned-cuda | cut -d' ' -f1,2)"
equal "$(digests smaller)" "$(digests $stored/thinned-cuda)"

passes $stored/thinned-hip.so --runs-on mi250
fatbundle repair $stored/thinned-hip.so --from $T/hip/libkernels.so -o whole.so
equal "$(digests whole.so)" "$(digests $T/hip/libkernels.so)"

for ending in '' .exe; do
    passes $stored/embedded$ending
    equal "$(digests $stored/embedded$ending)" "$(digests $T/sycl/good$ending)"
done

# Their digests still show whether a member has changed since.
for library in finished-sycl.a finished-cuda.a; do
    passes $stored/$library --finished
    prints "nothing to repair" fatbundle repair $stored/$library -o same.a
    cmp $stored/$library same.a
done
cp $stored/finished-sycl.a changed.a
fatbundle extract changed.a --member scale.o -o parts
bitcode=$(echo parts/*.bc)
printf '\0\0\0\0' >> "$bitcode"
fatbundle replace changed.a --member scale.o --image spir64="$bitcode" -o changed.a
finds registration-stale changed.a
cp $stored/finished-cuda.a changed.a
fatbundle extract changed.a --member triple.o --target compute_90 -o text
echo '// changed' >> text/*.ptx
fatbundle replace changed.a --member triple.o --image compute_90="$(echo text/*.ptx)" -o changed.a
finds device-link-stale changed.a
