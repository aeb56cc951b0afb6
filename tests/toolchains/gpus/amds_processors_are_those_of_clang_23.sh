# Every code object of clang 23 is known by its header. A generic one serves the processors that clang accepts under
# its subarchitecture.
clang=$TOOLCHAINS/clang-23/bin/clang-23
echo 'kernel void fill(global int* p) { *p = 7; }' > k.cl
processors() { $clang --target=$1-amd-amdhsa --print-supported-cpus 2>&1 | grep -o 'gfx[-a-z0-9]*'; }
build() {
    $clang --target=$1-amd-amdhsa -nogpulib -c k.cl -o k.o "${@:2}"
    ld.lld-22 -shared k.o -o k.hsaco
}
mapfile -t gpus < <(processors amdgcn | grep -v generic)
[ ${#gpus[@]} -gt 50 ] || fail "clang names too few processors"
served() {
    fatbundle gpus --json $1 --gpu "${gpus[*]}" | json '[.gpus[] | select(.answer == "native").gpu] | join(" ")'
}

for gpu in "${gpus[@]}"; do
    build amdgcn -mcpu=$gpu
    equal "$(served k.hsaco)" $gpu
done
for generic in $(processors amdgcn | grep generic); do
    version=${generic//[a-z]/}
    version=${version%-}
    build amdgpu${version/-/.}
    # Clang lists the processors that it accepts when it is given another.
    crashes $clang --target=amdgpu${version/-/.}-amd-amdhsa -mcpu=gfx600 -nogpulib -fsyntax-only k.cl
    members=$(grep 'valid target CPU' <<<"${said:?}" | grep -o 'gfx[-a-z0-9]*' | grep -v generic | sort | xargs)
    equal "$generic: $(served k.hsaco | xargs -n1 | sort | xargs)" "$generic: $members"
done

# A triple with a subarchitecture is AMD's too, and implies its processor.
$clang --target=amdgpu9.0a-amd-amdhsa -nogpulib -emit-llvm -c k.cl -o k.bc
for processor in "" ,arch=gfx90a; do
    $LLVM/bin/llvm-offload-binary -o k.bin --image=file=k.bc,kind=hip,triple=amdgpu9.0a-amd-amdhsa$processor
    passes k.bin --runs-on mi250x
    finds gpu-unsupported k.bin --runs-on mi300x
done

# The runtime needs the string table and the notes, which `strip` and `objcopy` can take away.
build amdgcn -mcpu=gfx90a
passes k.hsaco
llvm-strip-22 k.hsaco -o stripped.hsaco
finds image-stripped stripped.hsaco
says .strtab
llvm-objcopy-22 --remove-section=.note k.hsaco no-note.hsaco
fatbundle pack --image hipv4-amdgcn-amd-amdhsa--gfx90a=no-note.hsaco -o bundle.hipfb
finds image-stripped bundle.hipfb
says .note
