# A write that runs out of room changes no file, and says what to do.
cp $T/mic/triple{,MIC}.o .
fatbundle ar -qoffload-build rcs libx.a triple.o
cp libx.a before.a
cp libxMIC.a beforeMIC.a
head -c 3000000 /dev/zero > big
echo old > out
fatbundle pack --image spir64=big -o bundle
(
    ulimit -f 100
    status 2 fatbundle pack --image spir64=big -o out
    says "out: cannot write" "ulimit -f"
    status 2 fatbundle ar -qoffload-build r libx.a big $T/mic/fat.o
    status 2 fatbundle extract bundle -o parts
)
equal "$(cat out)" old
cmp libx.a before.a
cmp libxMIC.a beforeMIC.a
absent parts
no_temporary_files
status 2 fatbundle pack --image spir64=big -o /dev/full
says "free some space"
