# Huge counts, sizes and depths in a header are refused without allocating for them.
cp $CRAFTED/{count,id,overlap,bomb,nested,strings} .
ulimit -v 400000
for case in count=entries id="target id" overlap=overlap bomb="cannot hold" nested=nesting strings=strings; do
    status 2 fatbundle list --kernels ${case%=*}
    says "${case#*=}"
done
