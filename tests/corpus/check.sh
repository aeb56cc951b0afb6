# Checks one package of the corpus, in its folder: `cargo xtask corpus` runs this.
package=$(find . -maxdepth 1 -type f ! -name '.*')
fail() {
    echo "FAILED: $package: $*" >&2
    exit 1
}

# Nothing in a shipped package is a fault, and nothing is left unread.
said=$(fatbundle verify --strict "$package") || fail "$said"

# For each file: its path, its images in their usual sections, and all its images.
images() {
    fatbundle list --json "$1" | jq -r '.files[] | select(.images != [] and .same_as == null) | [
        (.path | sub("^(unpacked/|.*!)"; "")),
        (.images | map(select(.container == "cuda-fatbin" and (.section // "" | test("nv_fatb|nv_relf")))) | length),
        (.images | length)] | @tsv' | sort
}
listed=$(images "$package")
[ -n "$listed" ] || fail "no device code was found"
[ "$listed" = "$(images unpacked)" ] || fail "the unpacked folder gives other images"

# Every byte of device code is in an image: a plain scan for signatures finds nothing more.
scanned=$(fatbundle list --json unpacked | python3 "$SRC/../../tests/corpus/scan.py" unpacked) || fail "$scanned"

total=0 vendors=0 uncompared=0
while read -r path in_sections all; do
    file=unpacked/$path
    total=$((total + all))
    # cuobjdump for Linux reads no DLL, and today's refuses old cubins.
    if [ "$in_sections" -gt 0 ] && [[ $path != *.dll ]]; then
        [[ $path == faiss* ]] && dump=$TOOLCHAINS/cuda-12/bin/cuobjdump || dump=cuobjdump
        number=$($dump -all -lelf -lptx "$file" 2> /dev/null | grep -c '^ELF file\|^PTX file')
    elif [[ $path == *.pyd || $path == *dpnp*.dll ]]; then
        folder=$(mktemp -d)
        "$INTEL/clang-offload-extract" -q --stem="$folder/image" "$file"
        number=$(find "$folder" -type f | wc -l)
        rm -r "$folder"
    elif [[ $path == *dpnp*.so || $path == *libmkl* ]]; then
        # Intel's tool finds nothing where only relocations fill its table, and stops within oneMKL. So count the rows.
        number=$(($(size -A "$file" | awk '$1 == ".tgtimg" { print $2 }') / 16))
    elif [[ $path == *libroc* ]]; then
        number=$(grep -aoE 'hipv?4?-amdgcn-amd-amdhsa--gfx' "$file" | wc -l)
    else
        uncompared=$((uncompared + all))
        continue
    fi
    [ "$number" -gt 0 ] || fail "the vendor's tool finds no image in $path"
    [ "$all" = "$number" ] || [ "$in_sections" = "$number" ] ||
        fail "$path has $in_sections images in its sections and $all in all, where the vendor's tool finds $number"
    vendors=$((vendors + number))
done <<< "$listed"
echo "ok: ${package#./}: $total images, $scanned, $vendors by the vendor's tool, $uncompared not compared"
