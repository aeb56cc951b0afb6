# A fatbin that we write from cubins and PTX is, byte for byte, the one that `fatbinary` writes, and `cuobjdump` reads
# entries that we replaced or added, in each compression.
echo '__global__ void fill(int* p) { *p = 7; }' >k.cu
"$CUDA/bin/nvcc" -ccbin g++ -I"$CUDA/targets/x86_64-linux/include" -arch=sm_75 -ptx k.cu
for gpu in 75 90a 100f 120; do
    sed "s/sm_75/sm_$gpu/" k.ptx >for.ptx
    "$CUDA/bin/ptxas" -arch "sm_$gpu" for.ptx -o "$gpu.cubin"
    "$CUDA/bin/fatbinary" -64 --create=theirs.fatbin --compress=false --image3="kind=elf,sm=$gpu,file=$gpu.cubin" \
        --image3=kind=ptx,sm=75,file=k.ptx
    fatbundle extract theirs.fatbin --target compute_75 -o "text$gpu"
    fatbundle pack --image "sm_$gpu=$gpu.cubin" --image compute_75="$(echo "text$gpu"/*.ptx)" -o ours.fatbin
    cmp ours.fatbin theirs.fatbin
done
sed s/sm_75/sm_90/ k.ptx >90.ptx
"$CUDA/bin/ptxas" -arch sm_90 90.ptx -o 90.cubin
for file in plain.fatbin lz4.fatbin zstd.fatbin cuda.o; do
    fatbundle replace "$T/cuda/$file" --image sm_90=90.cubin --force -o "$file"
    fatbundle pack "$file" --image sm_120=120.cubin --image compute_90=90.ptx --force -o "$file"
    prints 'fill' cuobjdump -ptx "$file"
    mkdir "from-$file"
    (cd "from-$file" && cuobjdump -xelf all "../$file")
    cmp "from-$file"/*sm_90.cubin 90.cubin
    cmp "from-$file"/*sm_120.cubin 120.cubin
done
