# Each command of an MRI script works through its list in GNU ar's order, which decides what a linker picks.
. "$TESTS/common/archive_files.sh"
. "$TESTS/common/twins.sh"
ar qc files/p.a files/{a.o,b.o,k1om.o,sub/a.o}
works 'm "CREATE x.a" "ADDMOD a.o, b.o k1om.o" "ADDMOD notes.txt, +" sub/a.o SAVE END'
works 'm "CREATE x.a" "ADDLIB p.a" SAVE END'
works 'm "CREATE x.a" "ADDMOD a.o" "ADDLIB p.a (k1om.o, b.o)" SAVE END'
works 'm "CREATE x.a" "ADDLIB p.a(b.o,k1om.o)" SAVE END'
works 'm "OPEN p.a" "REPLACE notes.txt, fifteen_chars.o, b.o" "DELETE a.o" SAVE END'
works 'm "DIRECTORY p.a" "DIRECTORY p.a (a.o, b.o)" VERBOSE "DIRECTORY p.a (b.o) one.txt" "DIRECTORY p.a all.txt"'
works 'm "OPEN p.a" "EXTRACT a.o" VERBOSE "EXTRACT b.o, k1om.o" END'

cd files
cp b.o "b c.o"
status 0 fatbundle ar -M <<< $'CREATETHIN thin.a\nADDMOD a.o\nADDMOD "b c.o"\nLIST\nSAVE\nQUIT'
says "Current open archive is thin.a"
equal "$(ar t thin.a)" $'a.o\nb c.o'
fatbundle ar -M <<< $'OPEN p.a\nREPLACE a.o\nSAVE'
cmp <(ar p p.a a.o a.o) <(cat a.o a.o)
