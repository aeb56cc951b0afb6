# With -qoffload-build, each operation keeps libx.a and libxMIC.a in step.
. "$TESTS/common/mic_halves.sh"
fatbundle xiar -qoffload-build cru libx.a triple.o pmgrid.o fat-solver.o
members "triple.o pmgrid.o fat-solver.o / tripleMIC.o fat-solverMIC.o"
cmp <(ar p libxMIC.a fat-solverMIC.o) solverMIC.o
prints "triple in tripleMIC.o" nm -s libxMIC.a
fatbundle xiar m -qoffload-build libx.a triple.o
members "pmgrid.o fat-solver.o triple.o / fat-solverMIC.o tripleMIC.o"
fatbundle xild -lib -qoffload-build -d libx.a fat-solver.o
members "pmgrid.o triple.o / tripleMIC.o"
equal "$(fatbundle ar -qoffload-build t libx.a | xargs)" "pmgrid.o triple.o tripleMIC.o"
mkdir out
(cd out && fatbundle ar -qoffload-build x ../libx.a triple.o)
cmp out/tripleMIC.o tripleMIC.o
fatbundle ar -qoffload-build q libx.a merged.o
members "pmgrid.o triple.o merged.o / tripleMIC.o mergedMIC.o mergedMIC.o"
fatbundle ar -qoffload-build d libx.a merged.o
cp pmgrid.o triple.o
rm tripleMIC.o
status 0 fatbundle ar -qoffload-build r libx.a triple.o
says "is empty"
equal "$(cat libxMIC.a)" '!<arch>'
no_temporary_files
