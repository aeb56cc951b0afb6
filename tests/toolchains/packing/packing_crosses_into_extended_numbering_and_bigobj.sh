# Objects with more sections than 16 bits can count are packed, thinned and linked.
images="--image sycl-spir64-unknown-unknown=$T/images/add.spv --image hip-amdgcn-amd-amdhsa--gfx90a=$T/images/zebin"
for count in 65274 70000; do
    seq $count | sed 's/.*/.section .text.f&,"ax"\n.globl f&\nf&: mov $&, %eax\nret/' |
        llvm-mc-22 -filetype=obj -o many.o
    fatbundle pack many.o $images --force -o fat.o
    echo "int f$count(void); int main(void) { return f$count() != $count; }" |
        gcc -x c - -x none fat.o -Wl,-z,noexecstack -o app
    ./app
    seq $((count + 1)) | sed 's/.*/.section .text$f&,"xr",discard,f&\n.globl f&\nf&: ret/' |
        llvm-mc-22 -triple=x86_64-pc-windows-msvc -filetype=obj -o many.obj
    fatbundle pack many.obj $images --force -o fat.obj
    equal "$(od -An -tx1 -N4 fat.obj)" " 00 00 ff ff"
    lld-link-22 /entry:f$count /subsystem:console /nodefaultlib fat.obj /out:app.exe
    for object in fat.o fat.obj; do
        fatbundle thin $object --drop spir64 --force -o thin
        prints "T f$count" llvm-nm-22 thin
        $INTEL/clang-offload-bundler -unbundle -type=o -targets=sycl-spir64-unknown-unknown -input=$object -output=first
        clang-offload-bundler-22 -unbundle -type=o -targets=hip-amdgcn-amd-amdhsa--gfx90a -input=thin -output=second
        cmp first $T/images/add.spv
        cmp second $T/images/zebin
    done
done
