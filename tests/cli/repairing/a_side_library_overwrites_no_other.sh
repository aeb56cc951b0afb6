# A renamed program keeps its library of kernels when another takes its name, and finds that through a symbolic link.
. "$TESTS/common/mock_runtime.sh"
link member.o
mkdir out links
prints "repaired and verified" fatbundle repair $T/sycl/lost --from good -o lost
never_says "built otherwise"
fatbundle repair app --from good -o out/app
mv out/app out/first
fatbundle repair app --from $T/sycl/device-cpu-aot.o -o out/app
prints spir64_x86_64 out/app
ln -s ../out/first links/first
for program in out/first links/first; do
    status 0 $program
    equal "${said-}" "$REGISTERED"
    passes $program
done
fatbundle repair app --from good -o links/first
equal "$(ls links)" first
prints "$REGISTERED" links/first
