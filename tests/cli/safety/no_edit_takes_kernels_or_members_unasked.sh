# `pack` adds no image that hides kernels, a manifest drops no member, and `--drop` leaves no GPU half a folder.
status 2 fatbundle pack $T/cuda/used.o --image sm_86=$T/stores/sm_86.cubin -o hidden.o
says 'would load the new image' add_one
absent hidden.o

ar rcs lib.a $T/cuda/cuda.o
fatbundle extract lib.a --host -o parts
ar rs lib.a $T/cuda/used.o
status 2 fatbundle pack --manifest parts/manifest.json -o lib.a
says used.o 'would be lost'
equal "$(ar t lib.a | xargs)" 'cuda.o used.o'

mkdir folder
fatbundle pack --image sm_80=$T/stores/sm_80.cubin -o folder/first.fatbin
fatbundle pack --image sm_86=$T/stores/sm_86.cubin --image sm_90=$T/stores/sm_90.cubin -o folder/second.fatbin
status 2 fatbundle thin folder --drop sm_86 -o thinned
says sm_86 'would lose the code of others'
absent thinned
