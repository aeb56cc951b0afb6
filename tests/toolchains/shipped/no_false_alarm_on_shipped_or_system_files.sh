# `verify` passes vendors' libraries and the system's own files.
passes $TOOLCHAINS/{dpnp-linux,dpnp-windows,mkl-dft,curand,sycl-windows} /usr/lib/x86_64-linux-gnu/librocrand.so.1
status 0 fatbundle verify /usr/bin /usr/sbin /usr/lib/x86_64-linux-gnu /usr/lib/gcc $DPCPP/{bin,lib} \
    $DPCPP22/{bin,lib} $CUDA/{bin,targets}
