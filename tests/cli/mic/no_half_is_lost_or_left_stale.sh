# A change that would drop a half, or leave the two archives out of step, is refused and writes nothing.
. "$TESTS/common/mic_halves.sh"
# refused TEXT COMMAND...
refused() {
    cat libx.a libxMIC.a > before
    status 2 "${@:2}"
    says "$1"
    cmp before <(cat libx.a libxMIC.a)
}
fatbundle ar -qoffload-build rcs libx.a triple.o

# Without the option, only a change that the companion need not follow is made.
refused stale fatbundle ar d libx.a triple.o
refused stale fatbundle ar r libx.a solver.o
refused stale fatbundle ar r libx.a fat-solver.o
refused stale fatbundle ar -M <<< $'CREATE libx.a\nADDMOD pmgrid.o\nSAVE'
refused stale fatbundle lib /out:libx.a $T/host/x86_64.obj
fatbundle ar r libx.a pmgrid.o triple.o
members "triple.o pmgrid.o / tripleMIC.o"

# A host goes in only with its own half, and a half only with its host.
mkdir alone other
cp triple.o alone
cp triple.o other
cp rebuiltMIC.o other/tripleMIC.o
refused "alone/tripleMIC.o is missing" fatbundle ar -qoffload-build r libx.a alone/triple.o
refused "another build" fatbundle ar -qoffload-build r libx.a other/triple.o
refused "no host object" fatbundle ar -qoffload-build r libx.a solverMIC.o

# A half of no member stays until it is deleted, or its host is added.
ar q libxMIC.a solverMIC.o
refused solverMIC.o fatbundle ar -qoffload-build s libx.a
refused "would be lost" fatbundle ar -qoffload-build d libx.a pmgrid.o
refused "would be lost" fatbundle ar -qoffload-build -M <<< $'CREATE libx.a\nADDLIB libx.a\nSAVE'
fatbundle ar -qoffload-build r libx.a solver.o
members "triple.o pmgrid.o solver.o / tripleMIC.o solverMIC.o"
ar d libx.a solver.o
fatbundle ar d libxMIC.a solverMIC.o
fatbundle ar -qoffload-build d libx.a pmgrid.o
members "triple.o / tripleMIC.o"
