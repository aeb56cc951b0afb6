# For every processor that clang builds, and each state of the features, the answer is that of AMD's own library.
comgr=$TOOLCHAINS/comgr
gcc $TESTS/toolchains/gpus/lookup.c -I$comgr/include -L$comgr/lib -lamd_comgr -Wl,-rpath,$comgr/lib -o lookup
mapfile -t built < <(clang-22 --target=amdgcn-amd-amdhsa --print-supported-cpus 2>&1 | grep -o 'gfx[-a-z0-9]*')
mapfile -t gpus < <(printf '%s\n' "${built[@]}" gfx90a:sramecc{+,-}:xnack{+,-} | grep -v generic)
[ ${#gpus[@]} -gt 45 ] || fail "clang names too few processors"

# The runtime asks for the processor, and then for its generic target, as AMDGPUUsage gives it.
generic_of() {
    case $1 in
        gfx90[02469c]) echo gfx9-generic ;;
        gfx942 | gfx950) echo gfx9-4-generic ;;
        gfx101[0-3]) echo gfx10-1-generic ;;
        gfx103[0-6]) echo gfx10-3-generic ;;
        gfx110[0-3] | gfx115[0-3]) echo gfx11-generic ;;
        gfx120[01]) echo gfx12-generic ;;
        gfx125[01]) echo gfx12-5-generic ;;
        *) echo $1 ;;
    esac
}
queries=()
for gpu in "${gpus[@]}"; do queries+=(amdgcn-amd-amdhsa--{$gpu,"$(generic_of $gpu)"}); done
agree() {
    ./lookup $1 "${queries[@]}" | paste - - | sed 's/.*native.*/native/; s/no.*/no/' > theirs
    answers $1 "${gpus[*]}" | tr ' ' '\n' > ours
    # A GPU that is named without its features may have any.
    paste <(printf '%s\n' "${gpus[@]}") ours theirs | awk -v any=${2-} '$2 != $3 && $1 != any' > differences
    equal "$1 $(cat differences)" "$1 "
}
build() { clang-22 -x hip -O2 -nogpulib -nogpuinc --offload-device-only $SRC/kernel.hip "$@"; }
for target in "${built[@]}"; do
    build --offload-arch=$target -o $target
    agree $target
    grep -q native ours || fail "$target serves nothing"
    passes $target
done
for target in gfx90a:xnack{+,-} gfx90a:sramecc{+,-} gfx90a:sramecc-:xnack+ gfx90a:xnack+,gfx90a:xnack-; do
    build --offload-arch=$target -o $target
    agree $target gfx90a
done

# What the library cannot take, `verify` names.
for version in 2 3; do
    COMPRESSED_BUNDLE_FORMAT_VERSION=$version build --offload-arch=gfx90a --offload-compress -o v$version
done
agree v2
prints hip-runtime-needed fatbundle verify v3
equal "$(./lookup v3 amdgcn-amd-amdhsa--gfx90a)" no
LC_ALL=C sed 's/amdhsa--gfx90a/amdhsa-gfx90a:/' gfx90a > misspelt
agree misspelt
finds image-target-mismatch misspelt
