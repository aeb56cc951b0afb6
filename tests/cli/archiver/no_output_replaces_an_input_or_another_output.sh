# A listing or a library never replaces an input, and no two images go into one file.
cp $T/host/x86_64.obj a.obj
fatbundle lib /out:x.lib a.obj
cp x.lib before.lib
status 2 fatbundle lib /list:x.lib x.lib
status 2 fatbundle lib /list:./x.lib /out:x.lib a.obj
status 2 fatbundle ar -M <<< 'DIRECTORY x.lib x.lib'
cmp x.lib before.lib
status 2 fatbundle lib /list:never.lib /out:never.lib a.obj
absent never.lib
status 2 fatbundle lib /out:a.obj a.obj
cmp a.obj $T/host/x86_64.obj

echo one > one.o
echo two > two.o
fatbundle llvm-offload-binary -o package --image=file=one.o,triple=nvptx64,arch=sm_70,kind=cuda \
    --image=file=two.o,triple=nvptx64,arch=sm_70,kind=openmp
status 1 fatbundle llvm-offload-binary package --image=file=never,arch=sm_70
says "2 images match"
status 1 fatbundle llvm-offload-binary package --image=file=never,kind=cuda --image=file=./never,kind=openmp
says "one file"
status 1 fatbundle llvm-offload-binary package --image=kind=cuda --image=kind=openmp
says "one file"
absent never
absent package-nvptx64-sm_70.0.o
fatbundle llvm-offload-binary package --image=file=taken,kind=openmp
cmp taken two.o
