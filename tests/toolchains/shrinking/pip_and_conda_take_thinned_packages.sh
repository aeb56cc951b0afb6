# A wheel, a tarball and a conda package hold the thinned library afterwards, and their tools install them.
wheel=$(echo $TOOLCHAINS/corpus/curand/*.whl)
mkdir out
thinned=out/${wheel##*/}
prints "!nvidia/cu13/lib/libcurand.so.10: " fatbundle thin $wheel --for sm_90 -o $thinned
python3 -m pip install -q --no-index --no-deps --target site $thinned
python3 -c 'import ctypes; ctypes.CDLL("site/nvidia/cu13/lib/libcurand.so.10").curandGetVersion'
equal "$(targets site | xargs -n1 | sort -u)" sm_90
digest=$(sha256sum site/nvidia/cu13/lib/libcurand.so.10 | cut -c1-64 | tr a-f A-F |
    basenc -d --base16 | basenc --base64url)
prints "libcurand.so.10,sha256=${digest%=}," unzip -p $thinned '*/RECORD'
untouched() { unzip -v $1 | grep -E ' nvidia' | grep -vE 'libcurand.so|RECORD'; }
equal "$(untouched $thinned)" "$(untouched $wheel)"
fatbundle thin $thinned --for sm_90 -o again.whl
cmp $thinned again.whl

. "$TESTS/common/linked_files.sh"
build -shared
mkdir -p tree/{lib,info,x-1.dist-info}
cp $file tree/lib
echo '{"name": "x", "version": "1", "build": "0", "build_number": 0, "depends": []}' > tree/info/index.json
printf '{"paths": [{"_path": "lib/%s", "path_type": "hardlink", "sha256": "%s", "size_in_bytes": %s}],
    "paths_version": 1}' $file "$(file_digests $file)" "$(wc -c < $file)" > tree/info/paths.json
tar -C tree -cjf x-1-0.tar.bz2 info lib
export CONDA_PKGS_DIRS=$PWD/cache
micromamba package transmute x-1-0.tar.bz2
for package in x-1-0.tar.bz2 x-1-0.conda; do
    fatbundle thin $package --for sm_90 -o out/$package
    rm -rf cache env
    printf '@EXPLICIT\nfile://%s#%s\n' "$PWD/out/$package" "$(file_digests out/$package)" > explicit.txt
    micromamba create -q -y --offline --safety-checks enabled --extra-safety-checks -p ./env -f explicit.txt
    cp env/lib/$file .
    finds_only_sm_90
done

touch tree/x-1.dist-info/{RECORD,RECORD.jws}
(cd tree && zip -qr ../signed.whl lib x-1.dist-info)
status 2 fatbundle thin signed.whl --for sm_90 -o never
says RECORD.jws --force
fatbundle thin signed.whl --for sm_90 --force -o unsigned.whl
status 0 unzip -l unsigned.whl
never_says RECORD.jws

mkdir tree/DEBIAN dist
printf 'Package: x\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n' > tree/DEBIAN/control
dpkg-deb -b tree dist/x.deb
status 2 fatbundle thin dist/x.deb --for sm_90 -o never
says 'only read'
absent never
tar -C tree -czf dist/x.tar.gz lib
status 0 fatbundle thin dist --for sm_90 -o dist
says 'dist/x.deb' 'stays as it is'
tar -xzOf dist/x.tar.gz lib/$file > $file
finds_only_sm_90
