# SPIR-V that `replace` puts in is the code that runs.
scale -fsycl-device-obj=spirv
fatbundle extract scale.o -o parts
spirv-dis --raw-id parts/*.spv | sed '/OpDecorate.*NoSignedWrap/d; s/OpIMul/OpIAdd/' |
    spirv-as --preserve-numeric-ids --target-env spv1.4 -o edited.spv -
fatbundle replace scale.o --image spir64=edited.spv -o edited.o
sycl_link main.o edited.o -o app
prints sum=5250 ./app
