# The same MIC image is found from an object, its half, a library, its companion and a program.
. "$TESTS/common/mic_halves.sh"
fatbundle ar -qoffload-build rcs libx.a triple.o
for file in triple.o tripleMIC.o fat.o libx.a libxMIC.a; do
    equal "$(digests $file)" "$(file_digests tripleMIC.o)"
done
for file in program program-stripped; do
    prints leftover fatbundle list $T/mic/$file
    says triple_count libcoi_device.so.0
    equal "$(digests $T/mic/$file --index 0)" "$(file_digests $T/mic/device.so)"
done
