# A thin archive's member is one and the same by every way to its file, and is never taken for empty once that is gone.
. "$TESTS/common/archive_files.sh"
. "$TESTS/common/twins.sh"
works 'tool rcT sub/x.a sub/a.o a.o b.o && tool t sub/x.a a.o ../b.o && tool t sub/x.a sub/a.o b.o'
works 'tool rcvT sub/x.a ./notes.txt && tool pv sub/x.a notes.txt'
works 'tool rcT sub/x.a $PWD/a.o && tool rT sub/x.a a.o && tool rT sub/x.a sub/../a.o && tool rT sub/x.a $PWD/a.o'
works 'tool rcT x.a a.o a.o b.o a.o'
fails 'tool rcT x.a notes.txt && rm notes.txt && tool p x.a notes.txt'

cd files
ar rcT thin.a notes.txt sub/a.o
rm -r notes.txt sub
status 0 fatbundle ar tv thin.a
says " 5 Jan" "file is missing"
status 2 fatbundle ar -M <<< $'CREATE never.a\nADDLIB thin.a\nSAVE'
says notes.txt missing
status 2 fatbundle lib /out:never.a thin.a
says notes.txt missing
absent never.a
fatbundle ar d thin.a $PWD/sub/a.o notes.txt
is_empty ar t thin.a

# Renaming can make an archive its own member, or its member's member.
touch self.a one.a two.a
ar rcT new.a self.a
ar rcT new-one.a two.a
ar rcT new-two.a one.a
mv new.a self.a
mv new-one.a one.a
mv new-two.a two.a
for archive in self.a one.a; do
    status 2 fatbundle ar rcT never.a $archive
    says "holds itself"
    status 2 fatbundle ar -M <<< $'CREATETHIN never.a\nADDLIB '$archive$'\nSAVE'
    says "holds itself"
done
absent never.a
