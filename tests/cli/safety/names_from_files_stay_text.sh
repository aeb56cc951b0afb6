# Names in a file cannot leave the output folder, steer the terminal or run as commands.
cp $CRAFTED/odd-names.a lib.a
mkdir -p deep/er
cd deep/er
mkdir members
fatbundle extract ../../lib.a --host -o parts
fatbundle ar x --output=members ../../lib.a
names() { find "$1" -mindepth 1 -maxdepth 1 ! -name '.*'; }
# On Linux, `..\..\up.o` is a plain name, which starts with a dot.
equal "$(names parts | wc -l) $(names members | wc -l) $(find ../.. -type f | wc -l)" "19 8 29"
names parts | tr '[:upper:]' '[:lower:]' | sort > folded
is_empty uniq -d folded
rm folded
fatbundle pack --manifest parts -o again.a
fatbundle diff again.a ../../lib.a
equal "$(fatbundle ar t again.a)" "$(fatbundle ar t ../../lib.a)"
for command in "list --kernels" "list --json" size "ar tv"; do
    status 0 fatbundle $command again.a
    never_says $'\e'
    never_says $'\a'
done
for detail in --strict --verbose; do
    status 1 fatbundle verify $detail again.a
    never_says $'\e'
    never_says $'\a'
done
status 1 fatbundle list again.a --target none
never_says $'\e'

name=$'-a b\e;$(touch pwned)\'.a'
ar rcs "./$name" $T/sycl/scale-spirv.o
fix=$(fatbundle verify "./$name" | sed -n 's/^ *fix: //p' | sort -u || true)
PATH=$(dirname "$(command -v fatbundle)") eval "$fix"
passes "./$name"
absent pwned
