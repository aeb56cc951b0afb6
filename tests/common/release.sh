# The files of `cargo xtask release`, in $RELEASE. They are built once for all scripts, and without optimisation.
RELEASE=$CACHE/release-files
(
    flock 9
    inputs=("$(command -v fatbundle)" "$T"/../{pyproject.toml,xtask/src/release.rs})
    if [ ! -e "$RELEASE" ] || [ -n "$(find "${inputs[@]}" -newer "$RELEASE")" ]; then
        rm -rf "$RELEASE"
        cd "$T/.." || exit
        CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off cargo xtask release "$RELEASE"
    fi
) 9> "$CACHE/release.lock"

# demo_wheel FILE...: dist/demo-1.0-py3-none-linux_x86_64.whl, with these files in its package.
demo_wheel() {
    rm -rf demo demo-1.0.dist-info dist
    mkdir demo demo-1.0.dist-info dist
    cp "$@" demo
    printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n' > demo-1.0.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n' > demo-1.0.dist-info/WHEEL
    printf '%s,,\n' demo/* demo-1.0.dist-info/{METADATA,WHEEL,RECORD} > demo-1.0.dist-info/RECORD
    zip -qr dist/demo-1.0-py3-none-linux_x86_64.whl demo demo-1.0.dist-info
}
