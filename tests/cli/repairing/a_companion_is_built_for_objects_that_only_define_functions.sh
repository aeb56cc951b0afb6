# Such a host object shows no sign of offload, so its half is known by its name and its symbols.
mkdir objects
cp $T/mic/tripleMIC.o objects/helperMIC.o
cp $T/mic/solverMIC.o objects/strangerMIC.o
echo 'int triple(int x) { return 3 * x; }' | cc -c -x c - -o objects/helper.o
echo 'int other(int x) { return x; }' | cc -c -x c - -o objects/stranger.o
ar rcs libhelper.a objects/helper.o objects/stranger.o
prints "MIC companion" fatbundle repair libhelper.a --from objects --in-place
equal "$(ar t libhelperMIC.a)" helperMIC.o
cmp <(ar p libhelperMIC.a) objects/helperMIC.o
