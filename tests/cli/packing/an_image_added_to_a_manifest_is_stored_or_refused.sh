# A row with only "file" and "target" is stored under that target, unless nothing says in which member.
add_row() {
    cp $T/images/add.spv "$1"
    json '.images |= [{file: "add.spv", target: "sycl-spir64_gen-unknown-unknown"}] + .' < "$1/manifest.json" > edited
    mv edited "$1/manifest.json"
}
fatbundle extract $T/sycl/scale-spirv.o --host -o one
add_row one
fatbundle pack --manifest one -o out.o
equal "$(targets out.o)" 'sycl-spir64_gen-unknown-unknown sycl-spir64-unknown-unknown'
ar rcs two.a $T/sycl/scale-spirv.o $T/sycl/scale.o
fatbundle extract two.a --host -o two
add_row two
status 2 fatbundle pack --manifest two -o never
says 'nothing says where'
absent never
