# A MIC half that is misplaced, wrong or left behind gives a warning or changes nothing.
. "$TESTS/common/mic_halves.sh"
status 0 fatbundle ar -qoffload-build rcs libx.a triple*.o
says warning tripleMIC.o
members "triple.o / tripleMIC.o"
status 0 fatbundle ar rcs plain.a triple.o
says "left behind"
cp libx.a before.a
cp libxMIC.a beforeMIC.a
cp pmgrid.o solverMIC.o
status 2 fatbundle ar -qoffload-build r libx.a fat.o solver.o
says K1OM
status 2 fatbundle ar -qoffload-build r libx.a fat.o missing.o
cmp libx.a before.a
cmp libxMIC.a beforeMIC.a
status 0 fatbundle ranlib libx.a
says_nothing
cp plain.a libyMIC.a
status 2 fatbundle ar -qoffload-build rcs liby.a fat.o
cmp libyMIC.a plain.a
absent liby.a
