# Trees that are laid out as the libraries with a kernel store ship them, and hosts with images among their data.
STORE=lib/rocblas/library

# rocblas FOLDER GPU...: a library that loads a store, and that store with code and data for each GPU.
rocblas() {
    local gpu
    mkdir -p "$1/$STORE"
    echo 'const char *variable = "ROCBLAS_TENSILE_LIBPATH";' | cc -shared -fPIC -x c - -o "$1/lib/librocblas.so.4"
    echo "for all GPUs" > "$1/$STORE/TensileManifest.txt"
    for gpu in "${@:2}"; do
        cp "$T/stores/$gpu.hsaco" "$1/$STORE/Kernels.so-000-$gpu.hsaco"
        cp "$T/stores/$gpu.hsaco" "$1/$STORE/TensileLibrary_$gpu.co"
        echo "solutions for $gpu" > "$1/$STORE/TensileLibrary_lazy_$gpu.dat"
    done
}

# files_in FOLDER: the names of its files, on one line.
files_in() { find "$1" ! -type d -printf '%f\n' | LC_ALL=C sort | xargs; }

# raw_frame FILE: the file, of under 64 KiB, as a zstd frame of one stored block.
raw_frame() {
    local header=$(($(wc -c < "$1") << 3 | 1))
    printf '\x28\xb5\x2f\xfd\x00\x38'
    printf '%b' "$(printf '\\x%02x' $((header & 255)) $((header >> 8 & 255)) $((header >> 16)))"
    cat "$1"
}

# library_of OUTPUT FILE...: a shared library whose constant data holds each file, from the symbol image0 on.
library_of() {
    local file number=0
    {
        echo '.section .note.GNU-stack, "", @progbits'
        echo .section .rodata
        for file in "${@:2}"; do
            printf '.balign 32\n.globl image%s\nimage%s: .incbin "%s"\n' $number $number "$file"
            number=$((number + 1))
        done
    } | cc -shared -Wl,--build-id -x assembler - -o "$1"
}
