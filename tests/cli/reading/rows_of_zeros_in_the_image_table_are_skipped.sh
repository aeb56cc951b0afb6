# SYCL images are found with padding in .tgtimg, and without that table.
printf '.section .tgtimg,"aw"\n.zero 48\n' | as -o padding.o
gcc -shared -Wl,-z,noexecstack padding.o $T/sycl/device.o padding.o -o libx.so
equal "$(digests libx.so)" "$(digests $T/sycl/good)"
objcopy -R .tgtimg libx.so
equal "$(digests libx.so)" "$(digests $T/sycl/good)"
