# A companion of another build, one cut short, and any other file get a message from the loader and from `verify`.
. "$TESTS/common/splitting.sh"
build -shared -Wl,--build-id=0x01
fatbundle split $file --for sm_80 --for sm_90 -o older > /dev/null
build -shared -Wl,--build-id=0x02
splits
companion=sm80-libmodules_so.companion
mv $companion right

refuses() {
    finds_with 90 2> errors
    equal "$(wc -l < errors)" 1
    prints "$companion $1" cat errors
    status 2 fatbundle repair $file --from . -o never
    absent never
}

cp older/$companion .
refuses 'is of another build'
finds companion-mismatch $file
says 'another build'
cp sm90-libmodules_so.companion $companion
refuses 'is of another build'
for size in 0 100 300000 $(($(wc -c < right) - 1)); do
    head -c $size right > $companion
    refuses 'is cut short'
    finds companion-mismatch $file
done
cp original $companion
refuses 'is no companion'
finds companion-mismatch $file
rm $companion
mkfifo $companion
refuses 'is cut short'
rm $companion

# A copy that was broken off may have its full length.
head -c 4096 right > $companion
truncate -r right $companion
refuses 'is damaged'
finds companion-mismatch $file

# The loader does not read all of a companion, but `verify` and the join do.
cp right $companion
passes $file
passes $companion
flip $companion 100000
for path in $file $companion; do
    finds companion-mismatch $path
    says 'has changed since'
done
status 2 fatbundle repair $file --from . -o never
says 'has changed since'
absent never
