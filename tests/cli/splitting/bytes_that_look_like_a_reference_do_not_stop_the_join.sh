# A load from the middle of a module is taken for chance. Once the emptied modules slide there, it still is.
. "$TESTS/common/splitting.sh"
cat > chance.s << 'END'
.section .nv_fatbin, "a"
start:
.text
offset = 16
.rept 200
    mov start + offset(%rip), %eax
    offset = offset + 8
.endr
.section .note.GNU-stack
END
as chance.s -o chance.o
gcc -O1 -fPIC -I. chance.o $SRC/modules.{c,S} -shared -o libmodules.so
gcc main.c -L. -lmodules -Wl,-rpath,"$PWD" -o app
./app > before
file=libmodules.so
splits
never_says 'stay in the host'
joins
