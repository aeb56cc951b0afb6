# Among a library's data, a frame that is not exactly one image stays, and so does a file of an archive.
. $TESTS/common/stores.sh
cp $T/stores/sm_{80,90}.cubin .
cat sm_80.cubin sm_90.cubin > both
raw_frame both > two-images
head -c 2000 sm_80.cubin > start
tail -c +2001 sm_80.cubin > end
cat <(raw_frame start) <(raw_frame end) > two-frames
tar cf in.tar sm_80.cubin
mkdir files
cp sm_80.cubin $T/cuda/plain.fatbin files
zip_of() {
    python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for name in sys.argv[2:]: archive.write(name)' "$@"
}
zip_of in.zip files/*
library_of inner.so sm_80.cubin $T/cuda/plain.fatbin
zip_of inner.zip inner.so

for data in two-images two-frames in.tar in.zip inner.zip; do
    library_of $data.so $data sm_90.cubin
    prints kept fatbundle thin $data.so --for h100 -o thin.so
    cmp $data.so thin.so
done
for data in two-images two-frames; do
    doubts undecoded $data.so
    never_says damaged
done
status 2 fatbundle thin in.zip.so --drop sm_80 --force -o never.so
says "zip or tar archive"

# The sizes do not show that an image became zeros, so a warning does.
library_of small.so sm_90.cubin sm_80.cubin sm_90.cubin
prints "no saving" fatbundle thin small.so --for h100 -o thin.so
says "loses 1 image among its data"
