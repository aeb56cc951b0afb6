#!/usr/bin/env bash
# Writes small inputs that `testdata/` lacks into a folder for each target, with real tools.
# `cargo xtask fuzz` runs it in the fuzzer's corpus, with TOOLCHAINS and SRC set as for `testdata/make.sh`.
set -euo pipefail
# shellcheck source=testdata/env.sh
. "$SRC/../env.sh"
mkdir -p packages files edits splits texts
corpus=$PWD packages=$PWD/packages scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir -p root/lib root/info root/a-1.dist-info
cp "$SRC/../containers/v3.bundle" "$SRC/../cuda/zstd.fatbin" root/lib
ln -s v3.bundle root/lib/link
ln root/lib/v3.bundle "root/lib/$(printf 'long%.0s' {1..30})"
truncate -s 100000 root/sparse
printf 'lib/zstd.fatbin,sha256=x,1\na-1.dist-info/RECORD,,\n' > root/a-1.dist-info/RECORD
echo '{"paths": [{"_path": "lib/zstd.fatbin", "sha256": "", "size_in_bytes": 1}]}' > root/info/paths.json
echo '{"name": "a", "version": "1", "build": "0", "build_number": 0}' > root/info/index.json
for format in gnu posix; do
    tar --format=$format --sparse -b1 -cf "$packages/$format.tar" -C root .
done
rm root/sparse
for codec in gz bz2 xz zst; do
    tar -caf "$packages/a.tar.$codec" -C root .
done
gzip < root/lib/zstd.fatbin > "$packages/lone.gz"
(cd root && zip -qry - . > "$packages/streamed.zip" && zip -qr0 -fz - lib > "$packages/zip64.zip")
zip -qj0 - "$packages/a.tar.gz" "$packages/lone.gz" > "$packages/nested.zip"
micromamba package compress root a-1-0.conda --compression-level 1 > /dev/null
mv a-1-0.conda "$packages"

mkdir image layer
cp "$packages/gnu.tar" image/1.tar
mkdir layer/lib layer/info
touch layer/lib/.wh.zstd.fatbin layer/info/.wh..wh..opq
tar -b1 -cf image/2.tar -C layer .
echo '{"history": [{"created_by": "COPY"}]}' > image/config.json
echo '[{"Config": "config.json", "Layers": ["1.tar", "2.tar"]}]' > image/manifest.json
tar -b1 -cf "$packages/docker.tar" -C image .
umoci init --layout layout
umoci new --image layout:a
umoci insert --image layout:a root /
umoci gc --layout layout
tar -b1 -cf "$packages/oci.tar" -C layout .

printf '%s\n' 'Name: a' 'Version: 1' 'Release: 1' 'Summary: a' 'License: MIT' '%description' '%install' \
    "cp -a $PWD/root/lib %{buildroot}" '%files' /lib > a.spec
rpmbuild --quiet -bb --define "_topdir $PWD/rpm" --define '_binary_payload w.ufdio' a.spec
cp rpm/RPMS/*/*.rpm "$packages"
mkdir root/DEBIAN
printf '%s\n' 'Package: a' 'Version: 1' 'Architecture: all' 'Maintainer: a' 'Description: a' > root/DEBIAN/control
dpkg-deb -Znone -b root "$packages/a.deb" > /dev/null

cd "$corpus/files"
small=(-s -shared -fPIC '-Wl,-z,noseparate-code,-z,max-page-size=4096')
nvcc -c -Xcompiler -fPIC "$SRC/kernel.cu" -o "$scratch/cuda.o"
g++ "${small[@]}" "$scratch/cuda.o" -o cuda.so
hip -g -c -fPIC "$SRC/kernel.hip" -o "$scratch/hip.o"
gcc "${small[@]}" "$scratch/hip.o" -o hip-debug.so
hip --target=aarch64-linux-gnu -c -fPIC "$SRC/kernel.hip" -o "$scratch/aarch64.o"
aarch64-linux-gnu-gcc "${small[@]}" "$scratch/aarch64.o" -o hip-aarch64.so
lld-link-22 /dll /noentry /nodefaultlib /force:unresolved "$SRC/../hip/kernel.obj" /noimplib /out:hip.dll > /dev/null 2>&1
hip -flto -c "$SRC/kernel.hip" -o hip-lto.o
gcc -fopenmp -foffload=nvptx-none -fPIC -c "$SRC/omp_lib.c" -o gcc.o
gcc -fopenmp -foffload=nvptx-none "${small[@]}" "$SRC/omp_lib.c" -o gcc.so 2> /dev/null
"$INTEL/clang++" -fsycl --offload-new-driver -fsyclbin=input -fno-sycl-device-lib=all \
    "$SRC/bare_kernel.cpp" -o bare.syclbin
zstd -q "$SRC/../stores/sm_100a.cubin" -o "$scratch/cubin.zst"
printf '.section .rodata\n.incbin "%s"\n.incbin "%s"\n' "$SRC/../stores/sm_80.cubin" "$scratch/cubin.zst" |
    gcc "${small[@]}" -Wa,--noexecstack -x assembler - -o embedded.so
printf '.section .rodata\n.incbin "%s"\n.incbin "%s"\n' "$SRC/../images/zebin" "$SRC/../images/add.spv" |
    gcc "${small[@]}" -Wa,--noexecstack -x assembler - -o embedded-intel.so
ocloc compile -q -file "$SRC/add.cl" -device tgllp,pvc --format zebin -output intel.a -output_no_suffix
# The compilers of these two forms are not installed.
cat > "$scratch/texts.c" <<'END'
const char early[] = "architecture {sm_10}\nabiversion {0}\ncode {\n\tname = k\n}\n";
const char adaptive[] = "object-id=1\n{.images\n{.llvm-ir.global\n{.__binary\nstart=0\nsize=4\n}.__binary\n"
                        "}.llvm-ir.global\n}.images\n__acpp_hcf_binary_appendixBC\xc0\xde";
END
gcc -c "$scratch/texts.c" -o texts.o

cp ./*.so ./*.dll "$packages"/*.{zip,tar,zst,conda} "$corpus/edits"
cp ./*.so "$corpus/splits"

cd "$corpus/texts"
for profile in ncu.csv torch.json; do
    tr -d '\\/' < "$SRC/../profiles/$profile" > $profile
done
printf %s '_ZN12_GLOBAL__N_14tileIfLj16ELb1EEEvPKT_i' > mangled
printf %s 'void <unnamed>::tile<float, (unsigned int)160, (bool)0>(const T1 *, int)' > profiled
printf %s 'sm_90a, 8.9; h100 gfx90a:xnack+ pvc' > gpus
printf %s 'g++ -Wl,--whole-archive,-T,input -L. -la "a b.o" -o app' > link-command
printf %s 'GROUP ( a.a AS_NEEDED ( -lb ) )' > linker-script
