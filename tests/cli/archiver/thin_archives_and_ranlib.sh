# Thin archives and symbol indexes are written as GNU ar writes them.
. "$TESTS/common/archive_files.sh"
mkdir out
ar rcsT out/gnu.a files/a.o files/sub/a.o
fatbundle ar --thin rcs out/ours.a files/a.o files/sub/a.o
cmp out/gnu.a out/ours.a
equal "$(fatbundle ar t out/gnu.a)" "$(ar t out/gnu.a)"
fatbundle ar rcsT outer.a out/ours.a files/b.o
equal "$(ar t outer.a | xargs)" "files/a.o files/sub/a.o files/b.o"
ln -s out/real.a link.a
fatbundle ar rcT link.a files/b.o
equal "$(ar t out/real.a)" out/../files/b.o
rm files/sub/a.o
fatbundle ar d outer.a files/sub/a.o
equal "$(ar t outer.a | xargs)" "files/a.o files/b.o"

fatbundle ar rcS bare.a files/a.o
status 0 nm -s bare.a
never_says "Archive index"
fatbundle links tools
tools/ranlib bare.a
ar rcs indexed.a files/a.o
cmp bare.a indexed.a
