# SIGTERM during a device link ends `repair`, the compiler and what that started, and leaves no file.
printf '#!/bin/sh\nsleep 600 &\necho $! >child.tmp\nmv child.tmp child\nwait\n' >slow
chmod +x slow
TMPDIR=$PWD fatbundle repair $T/sycl/libscale.a --compiler ./slow -o out.a &
repair=$!
until [ -s child ]; do sleep 0.05; done
kill -TERM $repair
ended=0
wait $repair || ended=$?
equal $ended 143
for _ in $(seq 200); do
    if grep -qs '^State:.[^Z]' "/proc/$(cat child)/status"; then sleep 0.1; else alive=no; fi
done
equal "${alive-yes}" no
absent out.a
no_temporary_files
