# So does each report on a tar file, in any form and compression, and on the packages of dpkg, rpm and conda.
. "$TESTS/common/packages.sh"
sample root
for ending in tar tar.gz tar.bz2 tar.xz tar.zst; do tar -caf gnu.$ending -C root .; done
tar --format=posix -cf posix.tar -C root demo
bsdtar -czf - -C root . | cat > bsd.tar.gz
for package in *.tar*; do same_reports $package root; done

printf '%s\n' 'Name: demo' 'Version: 1' 'Release: 1' 'Summary: a' 'License: MIT' 'AutoReqProv: no' '%description' \
    '%install' "cp -a $PWD/root/demo %{buildroot}" '%files' /demo > demo.spec
for payload in w6.gzdio w2.xzdio w3.zstdio; do
    rpmbuild --quiet -bb --define "_topdir $PWD/rpm" --define "_binary_payload $payload" \
        --define '__os_install_post %{nil}' --define '_build_id_links none' demo.spec
    same_reports rpm/RPMS/*/*.rpm root
done

cp -a root debian
mkdir debian/DEBIAN
printf '%s\n' 'Package: demo' 'Version: 1' 'Architecture: all' 'Maintainer: a' 'Description: a' > debian/DEBIAN/control
for codec in xz zstd none; do
    dpkg-deb -Z$codec -b debian demo.deb
    same_reports demo.deb root
done

conda_of root
same_reports demo-1.0-0.conda root
same_reports demo-1.0-0.tar.bz2 root
