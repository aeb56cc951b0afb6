# Damage is a finding that names the entry, and the others are still read. No name leads out of the output folder.
cp $T/hip/libkernels.so first.so
cp $T/sycl/lost second
zip -q0 stored.zip first.so second
flip stored.zip 5000
finds damaged stored.zip
says 'stored.zip!first.so' checksum kernel-missing
zip -q -P secret locked.zip first.so
zip -q locked.zip second
7z a -tzip -mm=PPMd -bso0 other.zip first.so
zip -q other.zip second
for package in locked.zip other.zip; do
    finds kernel-missing $package
    says "$package!first.so" "undecided[unreadable]"
done
zip -q whole.zip second first.so
tar -cf whole.tar second first.so
gzip -k whole.tar
for package in whole.*; do
    head -c $(($(wc -c < $package) * 4 / 5)) $package > cut-$package
    finds damaged cut-$package
    says kernel-missing
    status 2 fatbundle thin cut-$package --for gfx90a -o never
    status 2 fatbundle extract cut-$package -o parts
done
absent never

python3 - << 'END'
import io, tarfile, zipfile
code = open("first.so", "rb").read()
with tarfile.open("names.tar", "w") as tar:
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, "../.."
    tar.addfile(link)
    names = ["../../up.so", "/root.so", "link/through.so", "a.so", "A.so", "\x1b[2J`x`|\n::error::.so"]
    for number, name in enumerate(names):
        entry = tarfile.TarInfo(name)
        entry.size = len(code) + number
        tar.addfile(entry, io.BytesIO(code + bytes(number)))
with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as bomb:
    bomb.writestr("a.so", code)
    bomb.infolist()[0].file_size = 1 << 40
END
mkdir -p deep/er
fatbundle extract names.tar -o deep/er/out
equal "$(find . -name manifest.json | grep -c '^./deep/er/out/') $(find deep -maxdepth 2 | wc -l)" "6 3"
for format in github markdown; do
    status 1 fatbundle verify names.tar --runs-on gfx906 --format $format
    never_says $'\e'
    never_says $'\n::error::'
done
status 2 bash -c 'ulimit -v 500000 && fatbundle verify bomb.zip'
says "over the limit"
cp first.so nested
for _ in {1..10}; do tar -cf next nested && mv next nested; done
status 2 fatbundle verify nested
says "nesting of packages"

# The limits on one name and on a zstd window hold for packages too.
python3 - << 'END'
import tarfile
for name, length in ("longest.tar", 1 << 20), ("longer.tar", (1 << 20) + 1):
    with tarfile.open(name, "w") as tar:
        tar.add("first.so", "n" * length)
END
fatbundle verify longest.tar > /dev/null
status 2 fatbundle verify longer.tar
says 'longer than 1 MiB'
tar -c first.so | zstd -q --long=27 > widest.tar.zst
tar -c first.so | zstd -q --long=28 > wider.tar.zst
passes widest.tar.zst
status 2 fatbundle verify wider.tar.zst
says window 'over the limit'
