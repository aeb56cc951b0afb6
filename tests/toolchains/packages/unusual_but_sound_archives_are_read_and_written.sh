# What ordinary tools write and read is not called damaged, and those tools still read it after `thin`.
. "$TESTS/common/packages.sh"
mkdir root
cp $T/cuda/cuda.o root
head -c 100000 /dev/urandom > noise
cat noise noise > root/twice
printf '#!/bin/sh\n%s\n' "$(seq -f '# %g' 500)" > root/script
fatbundle thin root/cuda.o --for sm_90 -o expected.o

tar -V release -cf label.tar -C root .
tar --format=posix -V release -czf label.tar.gz -C root .
python3 -c 'import os; os.setxattr("root/cuda.o", "user.note", b"a\n\nb")'
tar --xattrs -cf attributes.tar -C root .
for codec in gzip bzip2 xz zstd; do
    tar --$codec -cf padded.tar.$codec -C root .
    truncate -s %10240 padded.tar.$codec
done
for package in *.tar*; do
    same_reports $package root
    fatbundle thin $package --for sm_90 -o out
    tar -xOf out ./cuda.o | cmp - expected.o
done
fatbundle thin label.tar --for sm_90 -o out
prints 'release--Volume Header--' tar -tvf out

# A changed file with holes is stored whole.
cp -a root holes
truncate -s 2M holes/cuda.o
fatbundle thin holes/cuda.o --for sm_90 -o expected-holes.o
for maker in 'tar --sparse' 'tar --sparse --format=posix' bsdtar; do
    $maker -cf sparse -C holes .
    smaller sparse holes/cuda.o
    same_reports sparse holes
    fatbundle thin sparse --for sm_90 -o out
    for reader in tar bsdtar; do $reader -xOf out ./cuda.o | cmp - expected-holes.o; done
done

(cd root && 7z a -tzip -mm=Deflate64 -bso0 ../deflate64.zip .)
prints Def64 unzip -v deflate64.zip
# The offsets count from the zip file's own start, and after `zip -A` from that of the script.
cat root/script deflate64.zip > behind.zip
cp behind.zip adjusted.zip
zip -qA adjusted.zip
for package in *.zip; do
    same_reports $package root
    fatbundle thin $package --for sm_90 -o out.zip
    python3 -c 'import sys, zipfile; sys.stdout.buffer.write(zipfile.ZipFile("out.zip").read("cuda.o"))' |
        cmp - expected.o
    cmp -n 4 out.zip $package
done

mkdir app
cp root/cuda.o app
echo 'print("it runs")' > app/__main__.py
python3 -m zipapp app -p '/usr/bin/env python3' -o app.pyz
tar -czf app.tar.gz app.pyz
prints 'app.tar.gz!app.pyz!cuda.o' fatbundle list app.tar.gz
fatbundle thin app.pyz --for sm_90 -o app.pyz
equal "$(targets app.pyz) $(./app.pyz)" 'sm_90 it runs'
