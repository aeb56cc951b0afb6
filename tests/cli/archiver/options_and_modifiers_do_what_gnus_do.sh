# Each option and modifier gives GNU ar's files and GNU ar's words.
. "$TESTS/common/archive_files.sh"
. "$TESTS/common/twins.sh"
works 'tool rcvl -lm x.a a.o b.o && tool rvl "-L/opt/x -lz" x.a k1om.o && tool qvl " -lc" x.a'
works 'tool -rcl-lm x.a a.o && tool -r -c -lm y.a a.o && tool --record-libdeps="-lm -lz" rc z.a a.o b.o'
works 'tool rc x.a a.o b.o && tool ral -lm a.o x.a k1om.o && tool --record-lib "" r x.a'
fails 'tool rc --record-libdeps -lm --record-libdeps -lz x.a a.o'
works 'tool rc x.a *.* && tool tO x.a && tool tvO x.a b.o && tool rcT thin.a a.o && tool tO thin.a'
works 'tool rcf x.a a_rather* && tool rvf x.a a_rather* && tool tf x.a a_rather*'
works 'tool rc x.a a_rather* && tool rf x.a b.o'
works 'tool rcv x.a sub/a.o ./b.o && tool rv x.a sub/a.o && tool mv x.a sub/a.o && tool dv x.a sub/a.o none.o'
works 'tool rc x.a b.o && tool xv --output sub x.a && tool xv --output=sub/ x.a && tool xv --output=$PWD x.a'
works 'tool -c r x.a a.o && tool c r y.a a.o && tool --thi rc z.a a.o && tool rcV never.a a.o > /dev/null'
works 'tool rc x.a a.o b.o k1om.o && tool mab b.o x.a k1om.o && tool mba b.o x.a a.o'
works 'tool qc x.a a.o b.o && tool qb a.o x.a k1om.o a.o && tool ma a.o x.a a.o a.o b.o'
works 'tool rcS x.a a.o && tool r x.a && tool m x.a && tool d x.a none.o'
works 'chmod 7654 b.o && tool rcUS x.a b.o && tool tv x.a'
works 'cp b.o "sub\a.o" && tool rc x.a a.o "sub\a.o" && rm "sub\a.o" && tool xv x.a "sub\a.o" && rm "sub\a.o" &&
    tool d x.a "sub\a.o"'
fails 'tool rcN 2 x.a a.o'

# Old makefiles give `l` no text.
fatbundle ar clq old.a files/a.o
equal "$(ar t old.a)" a.o
status 2 fatbundle ar rcTl -lm never.a files/a.o
absent never.a
