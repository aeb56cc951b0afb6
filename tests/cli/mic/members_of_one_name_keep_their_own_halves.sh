# Deleting a member without a MIC half leaves its namesake's half alone.
. "$TESTS/common/mic_halves.sh"
mkdir plain
cp pmgrid.o plain/triple.o
fatbundle ar -qoffload-build qc libx.a plain/triple.o triple.o
fatbundle ar -qoffload-build d libx.a triple.o
members "triple.o / tripleMIC.o"
passes libx.a
