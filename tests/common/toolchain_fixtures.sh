# Real objects for the toolchain tests. A SYCL compile takes seconds, so each is made once.

# cached OUTPUT COMMAND...: runs COMMAND -o OUTPUT, unless it has run on the same sources before.
cached() {
    local file
    file="$CACHE/$({ echo "${@:2}"; cat "$SRC"/*.cpp "$DPCPP/.installed"; } | sha256sum | cut -c1-24).o"
    (
        flock 9
        [ -e "$file" ] || { "${@:2}" -o "$file.new" && mv "$file.new" "$file"; }
    ) 9>"$file.lock"
    cp "$file" "$1"
}

# scale [FLAGS]...: scale.o, libscale.a and main.o.
scale() {
    cached scale.o sycl -O2 -fPIC "$@" -c "$SRC/scale.cpp"
    cp "$T/sycl/main.o" .
    rm -f libscale.a
    ar rcs libscale.a scale.o
}

# use_2025, use_2022: define `compile`, `vendor_link`, $COMPILER and $RUNTIME.
use_2025() {
    COMPILER=icpx RUNTIME=$SYCL_RUNTIME
    compile() { cached "$1" sycl -O2 -fPIC -c "${@:2}"; }
    vendor_link() { sycl_link "$@"; }
}

# shellcheck disable=SC2317 # The tests call these functions.
use_2022() {
    export LD_LIBRARY_PATH="$DPCPP22/lib" OCL_ICD_VENDORS="$DPCPP22/etc/OpenCL/vendors" PATH="$DPCPP22/bin:$PATH"
    COMPILER=dpcpp RUNTIME="-L$DPCPP22/lib -lsycl -lintlc"
    compile() { cached "$1" "$DPCPP22/bin/dpcpp" -O2 -fPIC -c "${@:2}"; }
    vendor_link() { dpcpp "$@"; }
}

# features [FLAGS]...: part1.o to part3.o, libfeatures.a and app.o, whose program prints $ANSWER.
features() {
    local part
    for part in 1 2 3; do compile "part$part.o" -DPART=$part "$@" "$SRC/features.cpp"; done
    rm -f libfeatures.a
    ar rcs libfeatures.a part1.o part2.o part3.o
    g++ -c "$SRC/features_main.cpp" -o app.o
}

plain_link() { g++ -B"$LLVM/bin" "$@" $RUNTIME; }

# agrees PROGRAM: `verify` passes exactly when the program runs. Prints `runs` or `fails`.
agrees() {
    if timeout 120 "./$1" >/dev/null 2>&1; then
        passes "$1" && echo runs
    else
        status 1 fatbundle verify "$1" && echo fails
    fi
}

# with_windows_runtime: puts Intel's DLLs here, and starts Wine once.
with_windows_runtime() {
    ln -s "$SYCL_WINDOWS"/Library/bin/*.dll .
    flock -o "$CACHE/wine.lock" wineboot >/dev/null 2>&1
}

export ANSWER="11 22 33 44" COMPILER RUNTIME SYCL_LIB="$SYCL_WINDOWS/Library/lib/sycl8.lib"
use_2025
