# `ar t`, `p` and `x` give what GNU ar gives, and fail where they should.
. "$TESTS/common/archive_files.sh"
export TZ=UTC
ar qcU lib.a files/*.* files/sub/a.o
for arguments in "t lib.a" "tv lib.a" "t lib.a b.o a.o a.o" "p lib.a notes.txt" "pv lib.a notes.txt" "-t -v lib.a"; do
    ar $arguments > gnu.txt
    fatbundle ar $arguments | cmp - gnu.txt
done
for arguments in "xv ../lib.a b.o notes.txt" "xN 2 ../lib.a a.o" "xo ../lib.a"; do
    rm -rf gnu ours
    mkdir gnu ours
    env -C gnu ar $arguments > gnu.txt
    env -C ours fatbundle ar $arguments | cmp - gnu.txt
    diff -r gnu ours
done
equal "$(stat -c '%a %Y' ours/b.o)" "$(stat -c '%a %Y' gnu/b.o)"
fatbundle ar qcU ours.a files/*.* files/sub/a.o
equal "$(ar tv ours.a)" "$(ar tv lib.a)"
status 1 fatbundle ar t lib.a absent.o
status 2 fatbundle ar t absent.a
status 1 fatbundle xiar t absent.a
status 2 fatbundle ar rt lib.a
status 2 fatbundle ar r files/a.o files/b.o
cmp files/a.o $T/host/x86_64.o
