# An MRI script gives GNU ar's members, and one that fails changes nothing.
. "$TESTS/common/archive_files.sh"
ar rcs part.a files/b.o files/notes.txt files/k1om.o
cd files
script() {
    cat << SCRIPT
* a comment
CREATE $1
addmod a.o, fifteen_chars.o
ADDLIB ../part.a (k1om.o, b.o)
DELETE b.o
SAVE
OPEN $1
ADDLIB ../part.a
save
END
SCRIPT
}
script gnu.a | ar -M
script ours.a | sed 's/$/\r/' | fatbundle ar -M
equal "$(ar t ours.a | sort)" "$(ar t gnu.a | sort)"
prints "triple in a.o" nm -s ours.a
cp ours.a before.a
status 2 fatbundle ar -M <<< $'OPEN ours.a\nCLEAR\nADDMOD missing.o\nSAVE'
says "line 3"
cmp ours.a before.a
