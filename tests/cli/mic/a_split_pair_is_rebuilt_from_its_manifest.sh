# `pack --manifest` writes the MIC half or companion again, byte for byte.
. "$TESTS/common/mic_halves.sh"
fatbundle ar -qoffload-build rcs libx.a triple.o pmgrid.o fat-solver.o
for file in triple.o libx.a; do
    rm -rf parts
    fatbundle extract $file --host -o parts
    fatbundle pack --manifest parts -o again.${file#*.}
done
cmp againMIC.o tripleMIC.o
cmp againMIC.a libxMIC.a
fatbundle extract libx.a --host --member triple.o -o some
prints "only a part" fatbundle pack --manifest some -o some.a
