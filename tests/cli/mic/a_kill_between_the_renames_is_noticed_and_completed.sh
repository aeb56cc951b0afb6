# An update that stopped between the two archives is found by `verify` and completed by `ar`.
. "$TESTS/common/mic_halves.sh"
fatbundle ar -qoffload-build rcs libx.a triple.o
fatbundle ar -qoffload-build rcs new.a triple.o fat.o
cp newMIC.a libxMIC.a
cp new.a libx.a.fatbundle-pending
finds mic-update-interrupted libx.a
status 2 fatbundle ar -qoffload-build x libx.a
says "killed half-way"
status 0 fatbundle ar -qoffload-build s libx.a
says "now complete"
cmp libx.a new.a
passes libx.a
echo partial > libxMIC.a.fatbundle-pending
fatbundle ar -qoffload-build s libx.a
cmp libxMIC.a newMIC.a
no_temporary_files
