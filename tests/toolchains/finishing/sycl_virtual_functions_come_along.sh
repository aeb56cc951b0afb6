# A kernel that calls a virtual function gets the image that holds it, from a donor or from the compiler.
. "$TESTS/common/finishing.sh"
compile app.o $SRC/virtual.cpp
vendor_link app.o -o good
plain_link app.o -o lost
crashes ./lost
fatbundle repair lost --from good -o app
./app
for source in --from=good --compiler=icpx; do
    rm -f libapp.a
    ar rcs libapp.a app.o
    finished libapp.a $source
    plain_link libapp.a -o app
    ./app
done
