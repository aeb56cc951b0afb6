# Files to archive, in files/: objects of several kinds, long and repeated names, odd sizes.
mkdir -p files/sub
cd files
cp $T/host/x86_64.o a.o
cp $T/mic/pmgrid.o sub/a.o
cp $T/sycl/scale.o a_rather_long_member_name.o
cp $T/host/i386.o b.o
cp $T/mic/tripleMIC.o k1om.o
echo odd. > notes.txt
echo 'int common; __attribute__((weak)) int weak;' | gcc -fcommon -x c -c - -o fifteen_chars.o
cd ..
