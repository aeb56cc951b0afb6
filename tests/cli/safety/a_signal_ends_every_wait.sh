# SIGTERM ends the wait for a FIFO's reader and for a compiler, and the compiler with it.
# ends_once TEST...: signals the last job when the test holds.
ends_once() {
    local job=$! ended=0
    until "$@"; do sleep 0.05; done
    kill -TERM $job
    wait $job || ended=$?
    equal $ended 143
    no_temporary_files
}
is_staged() { compgen -G '.fatbundle-*' > /dev/null; }
mkfifo host.fifo
fatbundle clang-offload-bundler -unbundle -type=bc -input=$T/containers/plain.bundle \
    -targets=host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa--gfx90a -output=host.fifo -output=device.bc &
ends_once is_staged
absent device.bc

printf '#!/bin/sh\nsleep 600 &\necho $! > "%s/child"\nwait\n' "$PWD" > compiler
chmod +x compiler
TMPDIR=$PWD fatbundle repair $T/sycl/libscale.a --compiler ./compiler -o out.a &
ends_once test -s child
while grep -qs '^State:.[^Z]' "/proc/$(cat child)/status"; do sleep 0.05; done
absent out.a
