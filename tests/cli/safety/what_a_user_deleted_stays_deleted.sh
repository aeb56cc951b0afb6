# The pending files of a killed update bring back no library that was since deleted or built anew.
cp $T/mic/{triple,solver}{,MIC}.o .
killed_update() {
    fatbundle ar -qoffload-build rcs libx.a triple.o
    cp libxMIC.a libxMIC.a.fatbundle-pending
    cp libx.a libx.a.fatbundle-pending
    touch -d '1 hour ago' ./*pending
    touch -d '2 hours ago' libx.a
    rm libx.a libxMIC.a
}
killed_update
fatbundle ar -qoffload-build rcs libx.a solver.o
equal "$(ar t libx.a) $(ar t libxMIC.a)" "solver.o solverMIC.o"
no_temporary_files
killed_update
ar rcs libx.a solver.o
ar rcS libxMIC.a solverMIC.o
fatbundle ar -qoffload-build s libx.a
equal "$(ar t libx.a) $(ar t libxMIC.a)" "solver.o solverMIC.o"
