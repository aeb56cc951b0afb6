# A missing, empty or stale companion is found, and so are symbols that only the host defines.
cp $T/mic/*.o .
ar rcs libx.a triple.o pmgrid.o
finds mic-companion-missing libx.a
printf '!<arch>\n' > libxMIC.a
finds mic-companion-empty libx.a
mkdir old
cp rebuiltMIC.o old/tripleMIC.o
ar rcs libxMIC.a old/tripleMIC.o
finds mic-companion-stale libx.a
ar rcs libxMIC.a tripleMIC.o
passes libx.a --require-target mic
ar d libx.a triple.o
finds mic-companion-stale libx.a
printf '!<arch>\n' > libxMIC.a
passes libx.a

fatbundle ar -qoffload-build rcs liby.a solver.o pmgrid.o
finds mic-symbol-host-only liby.a
says '`masterproc` in Fortran module `pmgrid`' "mark it for offload"
ar rcs libz.a fat-solver.o
status 0 fatbundle verify libz.a
status 1 fatbundle verify --strict libz.a
says "warning[mic-symbol-undefined]"
rm tripleMIC.o
doubts mic-half-unknown triple.o
