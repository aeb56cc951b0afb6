# `repair` builds libxMIC.a from halves of the same build, and from no others.
mkdir good stale
cp $T/mic/tripleMIC.o good
cp $T/mic/rebuiltMIC.o stale/tripleMIC.o
ar rcs libx.a $T/mic/{triple,pmgrid}.o
ar rcs libxMIC.a stale/tripleMIC.o
cp libxMIC.a before.a
status 2 fatbundle repair libx.a --from stale -o libx.a
says "another build"
cmp libxMIC.a before.a
fatbundle repair libx.a --from stale --from good -o libx.a
cmp <(ar p libxMIC.a) good/tripleMIC.o
passes libx.a
ar rcs fat.a $T/mic/fat.o
fatbundle repair fat.a -o out.a
cmp fat.a out.a
equal "$(ar t outMIC.a)" fatMIC.o
