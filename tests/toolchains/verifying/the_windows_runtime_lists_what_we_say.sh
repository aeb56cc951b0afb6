# `verify` agrees with the kernels that Intel's Windows runtime lists.
with_windows_runtime
cp $T/sycl/{good,lost}.exe .
prints "1 kernels" wine good.exe
passes good.exe --against $T/sycl/fill.lib
prints "0 kernels" wine lost.exe
finds kernel-missing lost.exe --against $T/sycl/fill.lib
says "fill.lib(fill.obj)"
