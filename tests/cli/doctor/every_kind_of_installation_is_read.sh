# Packages are named by the records of pip, conda and dpkg, in a folder or a tar file.
# What no program loads is left out.
. "$TESTS/common/environments.sh"
mkdir -p root/opt/conda/{conda-meta,lib,pkgs,envs} root/var/lib/dpkg/info root/usr/lib
cp whole.so root/opt/conda/lib/libone.so
echo '{"name": "one", "version": "1.1", "paths_data": {"paths": [{"_path": "lib/libone.so"}]}}' \
    > root/opt/conda/conda-meta/one-1.1-0.json
cp ampere.so root/usr/lib/libtwo.so
printf '/.\n/usr/lib/libtwo.so\n' > root/var/lib/dpkg/info/libtwo:amd64.list
printf 'Package: libc6\nVersion: 9\n\nPackage: libtwo\nVersion: 2.2-1\n' > root/var/lib/dpkg/status
tar -cf root.tar -C root .
for path in root ./root/ root.tar; do
    equal "$(rows $path --gpu h100)" 'libtwo 2.2-1 no, one 1.1 native'
done

# conda's downloads and its other environments are not installed in this one.
cp ampere.so root/opt/conda/pkgs
cp ampere.so root/opt/conda/envs
equal "$(CONDA_PREFIX=$PWD/root/opt/conda rows --gpu h100)" 'one 1.1 native'

# A static library, an archive, test data and a library for macOS are never loaded.
ar rc libold.a ampere.so
tar -czf data.tar.gz ampere.so
printf '\xcf\xfa\xed\xfe\x07\x00\x00\x01%0100d' 0 > mac.dylib
installs demo 1.0 whole.so libold.a data.tar.gz mac.dylib ampere.so=demo/tests/ampere.so
ln -s nowhere $site/demo/libgone.so
export VIRTUAL_ENV=$PWD/env
equal "$(rows --gpu h100)" 'demo 1.0 native'

# Of the builds for several toolkits, one that fits is enough.
installs builds 2.0 ampere.so=builds/lib_cuda118.so whole.so=builds/lib_cuda130.so
equal "$(rows --gpu h100)" 'builds 2.0 native, demo 1.0 native'
status 0 fatbundle doctor --gpu h100

# A package picks among its loose images, and one of its libraries is needed.
fatbundle extract ampere.so -o images > /dev/null
installs loose 3.0 whole.so "$(echo images/*.cubin)=loose/kernel.cubin"
prints 'probably nothing: 1 of 2 modules' fatbundle doctor --gpu h100
installs loose 3.0 ampere.so
status 1 fatbundle doctor --gpu h100
says 'a part of loose 3.0 does not run'
rm -r $site/loose*

# An editable installation and PYTHONPATH have their libraries elsewhere.
mkdir -p source/{listed,mapped,added}
for name in listed mapped added; do
    cp ampere.so source/$name
done
echo "$PWD/source/listed" > $site/listed.pth
echo "MAPPING: dict[str, str] = {'mapped': '$PWD/source/mapped'}" > $site/__editable___mapped_finder.py
status 1 env PYTHONPATH=$PWD/source/added fatbundle doctor --gpu h100
says source/{listed,mapped,added}/ampere.so
