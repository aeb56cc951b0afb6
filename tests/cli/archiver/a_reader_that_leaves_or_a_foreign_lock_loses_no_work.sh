# The library is saved though the reader of its listing leaves, and a long wait for a lock is explained.
echo text > a.o
{
    echo 'CREATE x.a'
    seq 5000 | sed 's/.*/ADDMOD a.o/'
    printf 'LIST\nSAVE\nEND\n'
} > x.mri
fatbundle ar -M < x.mri | true || true
equal "$(ar t x.a | wc -l)" 5000
ar qS x.a $T/host/x86_64.o
fatbundle ar tvs x.a | true || true
equal "$(head -c 10 x.a | tail -c 2)" "/ "

mkdir build
exec 9< build
flock 9
fatbundle ar rc build/y.a a.o 9<&- 2> said.txt &
timeout 60 sh -c 'until grep -q "waiting.*lock on the folder build" said.txt; do sleep 0.1; done'
absent build/y.a
exec 9<&-
wait $!
equal "$(ar t build/y.a)" a.o
