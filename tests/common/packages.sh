# A tree of files as a package holds them, and the tools that make wheels, conda packages and images of it.

# sample FOLDER: sound binaries, a copy, a hard link, a symbolic link, a long name, and files that are no binaries.
sample() {
    local long
    long=$1/demo/$(printf 'long%.0s' {1..30})
    mkdir -p "$1"/demo/{lib,empty} "$long"
    cp "$T"/hip/{libkernels.so,kernel.o} "$T/cuda/cuda.o" "$T/sycl/libscale.a" "$1/demo/lib"
    cp "$T/sycl/good" "$long/größe, \"app\""
    cp "$1/demo/lib/libkernels.so" "$1/demo/lib/libkernels.so.copy"
    ln "$1/demo/lib/kernel.o" "$1/demo/lib/linked.o"
    ln -s libkernels.so "$1/demo/lib/libkernels.so.1"
    seq 300000 > "$1/demo/numbers.txt"
    seq 1000 | gzip > "$1/demo/manual.1.gz"
    touch "$1/demo/__init__.py"
    chmod 750 "$1/demo/lib/kernel.o"
}

# report PATH COMMAND...: the command's JSON, without what tells a package from its folder.
report() {
    { fatbundle "${@:2}" --json "$1" || true; } | jq --arg root "$1" '
        [.files[] | del(.package, .packed)] | walk(if type == "string" then split($root + "!") | join("") |
            split($root + "/") | join("") else . end)'
}

# same_reports PACKAGE FOLDER
same_reports() {
    local command
    for command in "list --hash --kernels" verify size "gpus --gpu sm_90,gfx90a"; do
        report "$1" $command > packed.json
        report "$2" $command > unpacked.json
        equal "$(json 'length > 0' < packed.json)" true
        diff packed.json unpacked.json || fail "$command differs between $1 and $2"
    done
}

# wheel_of FOLDER: demo-1.0-py3-none-any.whl, by Python's zipfile.
wheel_of() (
    cd "$1" || exit
    mkdir -p demo-1.0.dist-info
    printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n' > demo-1.0.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > demo-1.0.dist-info/WHEEL
    record > ../RECORD
    mv ../RECORD demo-1.0.dist-info
    python3 -m zipfile -c ../demo-1.0-py3-none-any.whl demo demo-1.0.dist-info
)

# record: the RECORD of this folder.
record() {
    local file digest field
    while read -r file; do
        digest=$(sha256sum < "$file" | cut -c1-64 | tr a-f A-F | basenc -d --base16 | basenc --base64url | tr -d =)
        [[ $file == *[,\"]* ]] && field=\"${file//\"/\"\"}\" || field=$file
        printf '%s,sha256=%s,%s\r\n' "$field" "$digest" "$(wc -c < "$file")"
    done < <(find -L demo* -type f ! -name 'RECORD*' | sort)
    printf 'demo-1.0.dist-info/RECORD,,\r\n'
}

# conda_paths: the info/paths.json of this folder.
conda_paths() {
    local file
    while read -r file; do
        jq -n --arg path "$file" --arg type "$([ -L "$file" ] && echo softlink || echo hardlink)" \
            --arg sha256 "$(sha256sum < "$file" | cut -c1-64)" --argjson size "$(wc -c < "$file")" \
            '{_path: $path, path_type: $type, sha256: $sha256, size_in_bytes: $size}'
    done < <(find -L demo -type f | sort) | jq -s '{paths: ., paths_version: 1}'
}

# conda_of FOLDER: demo-1.0-0.conda and demo-1.0-0.tar.bz2. micromamba hangs on packing the sample.
conda_of() {
    mkdir -p "$1/info"
    (cd "$1" && conda_paths > info/paths.json)
    echo '{"name": "demo", "version": "1.0", "build": "0", "build_number": 0, "depends": []}' > "$1/info/index.json"
    tar -cjf demo-1.0-0.tar.bz2 -C "$1" info demo
    local part
    for part in info:info pkg:demo; do tar --zstd -cf "${part%:*}-demo-1.0-0.tar.zst" -C "$1" "${part#*:}"; done
    echo '{"conda_pkg_format_version": 2}' > metadata.json
    zip -q0m demo-1.0-0.conda metadata.json {info,pkg}-demo-1.0-0.tar.zst
}
