# Checks one package of the corpus, in its folder: `cargo xtask corpus` runs this.
package=$(find . -maxdepth 1 -type f ! -name '.*')
fail() {
    echo "FAILED: $package: $*" >&2
    exit 1
}

# Nothing in a shipped package is a fault, and nothing is left unread but host code for macOS.
if [[ $package == *macosx* ]]; then
    unread=$(fatbundle verify --json "$package" | jq -r '[.files[].findings[] | select(.severity != "note")
        | .message] | unique[]' || true)
    [ "$unread" = "this is a Mach-O file, which is not read" ] || fail "$unread"
else
    said=$(fatbundle verify --strict "$package") || fail "$said"
fi

# gaps GPUS EXPECTED...: the errors of `--runs-on` are exactly these. Each is a code, with the GPUs that it holds for.
gaps() {
    local report found
    report=$(fatbundle verify --json "$package" --runs-on "$1") && fail "it has no gap on $1"
    found=$(jq -r '[.files[].findings[] | select(.severity != "note")] | group_by(.code)
        | map(.[0].code + ":" + (map(.gpus[]) | unique | join(","))) | join(" ")' <<< "$report")
    [ "$found" = "${*:2}" ] || fail "on $1 it finds '$found', and not '${*:2}'"
}
usual='t4, a100, RTX 4090, h100, b200, RTX 5090'
case $package in
    ./vllm*)
        gaps "$usual" gpu-partial:sm_100,sm_120,sm_75,sm_90 gpu-unsupported:sm_100,sm_120,sm_75,sm_80,sm_89 \
            kernel-not-in-image:sm_75
        ;;
    ./onnxruntime*) gaps "$usual" gpu-partial:sm_120,sm_75 gpu-unsupported:sm_100 kernel-not-in-image:sm_75 ;;
    ./tensorflow*) gaps "$usual" gpu-partial:sm_100,sm_120 ;;
    ./xgboost*) gaps 'k80, v100, h100' gpu-partial:sm_37 ;;
    ./bitsandbytes*) gaps "$usual, mi300x, RX 7900 XTX" kernel-not-in-image:gfx1100,gfx942 ;;
    ./hip_quant*) gaps 'RX 6800, RX 7900 XTX, RX 9070 XT, mi300x' gpu-unsupported:gfx1030 ;;
esac

# For each file: its path, its fatbins' images in their usual sections, those in any container, and all its images.
images() {
    fatbundle list --json "$1" | jq -r '.files[] | select(.images != [] and .same_as == null) | [
        (.path | sub("^(unpacked/|.*!)"; "")),
        (.images | map(select(.container == "cuda-fatbin" and (.section // "" | test("nv_fatb|nv_relf")))) | length),
        (.images | map(select(.container | startswith("embedded") | not)) | length),
        (.images | length)] | @tsv' | sort
}
listed=$(images "$package")
[ -n "$listed" ] || fail "no device code was found"
[ "$listed" = "$(images unpacked)" ] || fail "the unpacked folder gives other images"

# Every byte of device code is in an image: a plain scan for signatures finds nothing more.
scanned=$(fatbundle list --json unpacked | python3 "$SRC/../../tests/corpus/scan.py" unpacked) || fail "$scanned"

total=0 vendors=0 uncompared=0
while read -r path in_sections in_containers all; do
    file=unpacked/$path
    total=$((total + all))
    # cuobjdump for Linux reads no DLL, and today's refuses old cubins.
    if [ "$in_sections" -gt 0 ] && [[ $path != *.dll ]]; then
        dump=cuobjdump
        if [[ $path == faiss* || $path == xgboost* ]]; then dump=$TOOLCHAINS/cuda-12/bin/cuobjdump; fi
        number=$($dump -all -lelf -lptx "$file" 2> /dev/null | grep -c '^ELF file\|^PTX file')
    elif [[ $path == *libroc* || $path == hip_quant* ]]; then
        number=$(grep -aoE 'hipv?4?-amdgcn-amd-amdhsa--gfx' "$file" | wc -l)
    elif [[ $path == *.pyd || $path == *dpnp*.dll ]]; then
        folder=$(mktemp -d)
        "$INTEL/clang-offload-extract" -q --stem="$folder/image" "$file"
        number=$(find "$folder" -type f | wc -l)
        rm -r "$folder"
    elif [[ $path == *dpnp*.so || $path == *libmkl* ]]; then
        # Intel's tool finds nothing where only relocations fill its table, and stops within oneMKL. So count the rows.
        number=$(($(size -A "$file" | awk '$1 == ".tgtimg" { print $2 }') / 16))
    else
        uncompared=$((uncompared + all))
        continue
    fi
    [ "$number" -gt 0 ] || fail "the vendor's tool finds no image in $path"
    [ "$in_containers" = "$number" ] || [ "$in_sections" = "$number" ] ||
        fail "$path has $in_sections images in its sections and $all in all, where the vendor's tool finds $number"
    vendors=$((vendors + number))
done <<< "$listed"

# Split for one GPU and joined again, it has the images that it had. Only CUDA and HIP code in ELF files can move.
digests() { fatbundle list --json --hash "$1" | jq -r '.files[].images[] | "\(.target) \(.sha256)"' | sort; }
[[ $package == *libroc* ]] && gpu=gfx90a || gpu=sm_80
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
immovable='win_amd64|macosx|dpnp|onemkl|static|cufft|flashinfer'
if said=$(fatbundle split unpacked --for $gpu -o "$scratch/split" 2>&1); then
    said=$(fatbundle repair "$scratch/split" --from "$scratch/split" -o "$scratch/joined" 2>&1) || fail "$said"
    [ "$(digests "$scratch/joined")" = "$(digests unpacked)" ] || fail "split and joined, it has other images"
    joined="split and joined"
elif [[ $package == *@($immovable)* && $said == *"none of its device code can move"* ]]; then
    joined="nothing to split"
else
    fail "$said"
fi
echo "ok: ${package#./}: $total images, $scanned, $vendors by the vendor's tool, $uncompared not compared;" \
    "$joined"
