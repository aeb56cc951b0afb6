# A member that has lost its SYCL code does not keep the MIC companion from being rebuilt, and is reported.
objcopy -w -R '__CLANG_OFFLOAD_BUNDLE__*' $T/sycl/scale.o stripped.o
ar rcs libx.a $T/mic/triple.o stripped.o
cp libx.a before.a
status 1 fatbundle repair libx.a --from $T/mic/tripleMIC.o -o libx.a
says "other faults remain" device-code-removed stripped.o
never_says "repaired and verified"
cmp libx.a before.a
cmp <(ar p libxMIC.a) $T/mic/tripleMIC.o
finds device-code-removed libx.a
never_says mic-companion
