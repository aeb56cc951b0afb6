# Companions are found beside a link to the host and beside the real file, and wrappers may be read-only.
. "$TESTS/common/splitting.sh"
for kind in -shared -pie; do
    build $kind
    splits
    mkdir real
    mv $file ./*.companion real
    ln -s real/$file $file
    finds_with '80|90'
    equal "$(digests $file)" "$(digests original)"
    rm -r $file real
done

# Some installers make every file a link into their cache.
build -shared
splits
for name in $file ./*.companion; do
    mkdir -p "cache/$name"
    mv $name "cache/$name/file"
    ln -s "cache/$name/file" $name
done
finds_with '80|90'
rm $file ./*.companion

# In a program at a fixed address, clang puts the wrappers among the constants.
sed 's/WRITABLE(WRAPPERS)/CONSTANT(WRAPPERS)/' $SRC/modules.S > constant.S
gcc -O1 -I. -no-pie main.c $SRC/modules.c constant.S -o app
file=app
./app > before
splits
takes_any_set

# A linker script may put them where they become read-only after relocation. They must be so again afterwards.
echo 'SECTIONS { .nvFatBinSegment : { *(.nvFatBinSegment) } } INSERT AFTER .init_array;' > relro.ld
cat > write.c << 'END_OF_C'
extern char wrappers[];
void scribble(void) { wrappers[8] = 0; }
END_OF_C
build -shared write.c -Wl,-z,relro,-T,relro.ld
echo 'void scribble(void); int main(void) { scribble(); }' | gcc -x c - -L. -lmodules -Wl,-rpath,"$PWD" -o scribbler
status 139 ./scribbler
splits
takes_any_set
status 139 ./scribbler
