# `both ARGUMENTS...` runs $REAL and our tool in folders of their own, and compares the statuses.
# `same` also compares every byte written.
mkdir inputs
cd inputs
cp $T/host/x86_64.{o,obj} $T/host/lto.o $T/images/add.spv $SRC/{host.c,add.cl} .
: > empty
cd ..
# shellcheck disable=SC2034 # The tests read them.
HOST=host-x86_64-unknown-linux-gnu GPU=hip-amdgcn-amd-amdhsa--gfx90a
both() {
    local theirs=0 ours=0
    rm -rf theirs ours
    cp -r inputs theirs
    cp -r inputs ours
    (cd theirs && $REAL "$@" < add.cl > stdout 2> ../their-errors) || theirs=$?
    (cd ours && fatbundle $(basename $REAL) "$@" < add.cl > stdout 2> ../our-errors) || ours=$?
    [ $theirs = $ours ] || fail "$REAL $*: $theirs, but we give $ours: $(cat their-errors our-errors)"
    last=$ours
}
same() {
    both "$@"
    equal "$last $*" "0 $*"
    diff -r theirs ours || fail "$REAL $*"
}
refused() {
    both "$@"
    equal "$last $*" "1 $*"
}
sections() {
    llvm-readobj-22 -S --section-data "$1" | grep -E '^ *(Name|Type|0[0-9A-F]+):|SHF_|IMAGE_SCN' | sed 's/ (.*//' |
        awk '/Name:/ { name = $2 } name !~ /strtab|symtab/'
    llvm-nm-22 "$1"
}

# with_each_bundler FUNCTION: calls it with $REAL set to each original.
with_each_bundler() {
    for pair in llvm22=$LLVM/bin llvm19=$LLVM19/bin intel=$INTEL; do
        export FATBUNDLE_DIALECT=${pair%=*}
        REAL=${pair#*=}/clang-offload-bundler
        "$1"
    done
}
