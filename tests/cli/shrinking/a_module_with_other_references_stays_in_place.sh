# A module that a pointer, an instruction or an exported symbol refers to keeps its address, and `thin` says so.
. "$TESTS/common/linked_files.sh"
modules=('module first, 300000, 20000' 'module second, 200000, 9000' 'module third, 100000, 100')
stays() {
    status 0 fatbundle thin $file --for sm_90 --dry-run
    says "left 1 module in place: $1"
    thins 550000
    equal "$(nm $file | grep ' second$' | cut -c1-16)" "$(nm original | grep ' second$' | cut -c1-16)"
    survives strip
}
for kind in -shared -pie -no-pie; do
    layout "${modules[@]}" 'pointer second'
    build $kind
    stays 'a pointer'
    layout "${modules[@]}"
    build $kind -DBY_INSTRUCTION=second
    stays 'an instruction'
done
build -no-pie -fno-pie -DBY_INSTRUCTION=second
stays 'an instruction'
build -shared -mcmodel=large -DBY_INSTRUCTION=second
stays 'an instruction'
layout "${modules[@]}" '.globl offered' '.set offered, second'
build -shared
stays 'a symbol exports it'
