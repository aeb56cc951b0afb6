# `verify` passes vendors' libraries and the system's own files.
passes $TOOLCHAINS/{dpnp-linux,dpnp-windows,mkl-dft,curand,sycl-windows} /usr/lib/x86_64-linux-gnu/librocrand.so.1

# Intel's packages really have links to no file, which are all that keeps these folders from passing.
fatbundle verify --json /usr/bin /usr/sbin /usr/lib/x86_64-linux-gnu /usr/lib/gcc $DPCPP/{bin,lib} \
    $DPCPP22/{bin,lib} $CUDA/{bin,targets} > report.json || equal $? 1
failing='[.files[].findings[] | select(.severity == "error" or .severity == "undecided") | .message] | unique[]'
equal "$(json "$failing" < report.json)" 'this link leads to no file'
