# Each way to repair a library registers its kernels after a plain link, and a failure changes nothing.
. "$TESTS/common/mock_runtime.sh"
link -Wl,-u,launch libx.a
prints "" ./app
never_says spir64
printf '#!/bin/sh\necho "$@" > arguments\nfor last\ndo :\ndone\ncp %s "$last"\n' $T/sycl/device.o > "my compiler"
chmod +x "my compiler"
status 0 fatbundle repair libx.a --compiler "'./my compiler' '-DA=\$(touch shell)'" --dry-run -o never.a
says would
absent arguments
absent never.a
fatbundle repair libx.a --compiler "'./my compiler' '-DA=\$(touch shell)'" -o compiled.a
prints '$(touch shell) -fsycl -fsycl-link' cat arguments
absent shell
status 0 fatbundle repair libx.a --from good -o donated.a
says "do not prove equal source"
cp libx.a own.a
ar rs own.a $T/sycl/device.o
fatbundle repair own.a --compiler false -o own.a
for library in compiled.a donated.a own.a; do
    passes $library
    says "note[ready] member.o"
    link -Wl,-u,launch $library
    prints "$REGISTERED" ./app
    link $library
    status 0 ./app
    never_says spir64
    prints "nothing to repair" fatbundle repair $library -o twice.a
    cmp $library twice.a
done
cp libx.a before.a
status 2 fatbundle repair libx.a --compiler "sh -c 'echo no licence >&2; exit 3'" -o libx.a
says "no licence"
status 2 fatbundle repair libx.a --compiler true -o libx.a
PATH=$(dirname "$(command -v fatbundle)") status 2 fatbundle repair libx.a -o libx.a
says --compiler
status 2 fatbundle repair libx.a --from $T/sycl/good.exe -o libx.a
says ScaleKernel
cmp libx.a before.a
