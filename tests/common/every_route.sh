# Each route of `wrap` and `repair` turns a failing program into one that prints the right answer.
# Needs `features`, and in $FLAGS what its device link takes.
answers() { prints "$ANSWER" "$@"; }
with_every_linker() {
    for linker in bfd gold lld; do
        plain_link -fuse-ld=$linker -Wl,--gc-sections app.o "$@" -o app
        answers ./app
        passes app
    done
}
vendor_link $FLAGS app.o libfeatures.a -o good
plain_link app.o libfeatures.a -o lost
crashes ./lost

fatbundle repair libfeatures.a --compiler "$COMPILER $FLAGS" -o linked.a
with_every_linker linked.a
vendor_link $FLAGS app.o linked.a -o app
answers ./app
fatbundle repair linked.a --compiler "$COMPILER $FLAGS" -o twice.a
cmp linked.a twice.a

PATH=$(dirname "$(command -v fatbundle)") fatbundle repair libfeatures.a --from good -o donated.a
with_every_linker donated.a

fatbundle wrap --from good -o wrapped.o
fatbundle diff good wrapped.o
with_every_linker libfeatures.a wrapped.o

objcopy -w -R '__CLANG_OFFLOAD_BUNDLE__*' -R .tgtsym libfeatures.a stripped.a
finds device-code-removed stripped.a
fatbundle repair stripped.a --from libfeatures.a -o restored.a
fatbundle diff restored.a libfeatures.a
vendor_link $FLAGS app.o restored.a -o app
answers ./app

fatbundle extract good -o parts
for donor in good parts/manifest.json libfeatures.a; do
    rm -rf out moved
    mkdir out
    fatbundle repair lost --from $donor --compiler "$COMPILER $FLAGS" -o out/app
    mv out moved
    answers moved/app
    passes moved/app
done
strip moved/*
patchelf --add-needed libdl.so.2 moved/app
answers moved/app
plain_link -shared part?.o -o libshared.so
fatbundle repair libshared.so --from good -o libshared.so
plain_link app.o ./libshared.so -o user
answers ./user
