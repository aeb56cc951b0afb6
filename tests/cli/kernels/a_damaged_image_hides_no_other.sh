# An image that cannot be read is named, and the kernels of the others are still shown.
cp $T/hip/kernel.o broken.o
flip broken.o $(($(offset_of amdhsa.kernels broken.o) - 2))
status 2 fatbundle kernels broken.o
says "image 0" "note is not valid" gfx90a
prints "not read: broken.o" fatbundle size broken.o --by kernel
status 2 fatbundle diff --kernels $T/hip/kernel.o broken.o
prints "whose kernels are not read" fatbundle kernels $T/containers/plain.bundle
