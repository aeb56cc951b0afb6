# Linked files with CUDA modules, for any linker and processor. Each prints the images that it finds in its memory.
# A script may set $CC, $RUN (an emulator), $STRIP and $NM.
: "${CC:=gcc}" "${RUN:=}" "${STRIP:=strip}" "${NM:=nm}"
for number in 80 90; do
    fatbundle extract $T/cuda/plain.fatbin --target sm_$number -o cubin$number > /dev/null
    cp cubin$number/*.cubin sm_$number.cubin
done
echo 'int report(void); int main(void) { return report(); }' > main.c

# layout LINE...: the modules of the next file, in the words of testdata/src/modules.S.
layout() { printf '%s\n' "$@" > layout.inc; }
layout 'module first, 300000, 20000' 'module second, 200000, 9000' 'module third, 100, 100' \
    'hidden constant, 400000, 5000' 'hidden variable, 300000, 7000, 1'

# build FLAGS...: ./app, and $file, which holds the modules. With -shared, that is a library which ./app uses.
build() {
    if [[ " $* " == *" -shared "* ]]; then
        file=libmodules.so
        $CC -O1 -fPIC -I. $SRC/modules.{c,S} "$@" -o $file
        $CC main.c -L. -lmodules -Wl,-rpath,"$PWD" -o app
    else
        file=app
        $CC -O1 -I. main.c $SRC/modules.{c,S} "$@" -o $file
    fi
    cp $file original
    $RUN ./app > before
}

# The mark of `thin` is an entry for sm_999.
finds_only_sm_90() {
    $RUN ./app > after
    equal "$(grep -v sm_999 after)" "$(grep -v -e sm_80 -e sm_999 before)"
}

host_symbols() { $NM "$1" | grep -vE ' (first|second|third|m[0-9]+|_DYNAMIC|__abi_tag|\$d.*)$' | cut -d' ' -f1,3; }

# thins [SAVING]: $file loses its sm_80 images and so many bytes, but no host address. A second run does nothing.
thins() {
    status 0 fatbundle thin $file --for sm_90 -o $file
    never_says 'as zeros'
    finds_only_sm_90
    equal "$(host_symbols $file)" "$(host_symbols original)"
    [ $(($(wc -c < original) - $(wc -c < $file))) -ge "${1:-0}" ] || fail "too little was saved: ${said-}"
    fatbundle thin $file --for sm_90 -o again > /dev/null 2>&1
    cmp $file again
}

# survives TOOL...: each of these commands keeps the file working, whether it comes after `thin` or before.
survives() {
    local tool
    cp $file thinned
    for tool; do
        cp thinned $file
        status 0 $tool $file
        says_nothing
        finds_only_sm_90
        cp original $file
        $tool $file
        status 0 fatbundle thin $file --for sm_90 -o $file
        never_says 'as zeros'
        finds_only_sm_90
    done
    cp thinned $file
}

pick() {
    local choices=("$@")
    picked=${choices[RANDOM % $#]}
}

# random_file SEED LINKER...: builds a file whose modules, references and segments depend on the seed alone.
random_file() {
    local lines=() flags=() number name size80 choices
    RANDOM=$1
    for ((number = RANDOM % 6; number >= 0; number--)); do
        pick 8 4096 70000 300000
        size80=$((picked + RANDOM % 4096))
        pick module module module hidden
        name=${picked:0:1}$number
        lines+=("$picked $name, $size80, $((RANDOM + 1))")
        [ $picked = module ] || lines[-1]+=", $((RANDOM % 2))"
        [ $((RANDOM % 5)) != 0 ] || lines+=("pointer $name")
    done
    layout "${lines[@]}"
    pick "${@:2}"
    flags+=("-fuse-ld=$picked")
    for choices in '-shared -pie -no-pie' '-Wl,-z,relro -Wl,-z,norelro' '-Wl,--build-id=none -Wl,--build-id -g' \
        "$(echo -Wl,-z,max-page-size={4096,65536,2097152})"; do
        pick $choices
        flags+=("$picked")
    done
    # gold has none of these, and glibc refuses this mold's RELR.
    [[ ${flags[0]} == *[gm]old ]] || pick -Wl,-z,{separate-code,noseparate-code,pack-relative-relocs}
    echo "seed $1: ${flags[*]} $picked: ${lines[*]}"
    build "${flags[@]}" "$picked"
}
