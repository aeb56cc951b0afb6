# Each report on a zip file equals that on the folder that unzip gives, whoever made it.
. "$TESTS/common/packages.sh"
sample root
(
    cd root
    zip -qry ../deflated.zip .
    zip -qry0 ../stored.zip .
    zip -qry -fz ../zip64.zip .
    zip -qry -Z bzip2 ../bzip2.zip .
    zip -qr - . | cat > ../streamed.zip
    7z a -tzip -bso0 ../seven.zip .
    bsdtar --format zip -cf ../bsd.zip demo
)
wheel_of root
for package in *.zip *.whl; do
    rm -rf folder
    unzip -q $package -d folder
    same_reports $package folder
done
(cd root && 7z a -tzip -mm=LZMA -bso0 ../lzma.jar .)
equal "$(digests 'lzma.jar!demo/lib/cuda.o')" "$(digests $T/cuda/cuda.o)"
