# clang-offload-extract names each new file at once, and must take it away again when a later one fails.
fatbundle wrap --image spir64=$T/images/add.spv --image spir64_gen=$T/images/zebin -o kernels.o
fatbundle clang-offload-extract -q --stem=good kernels.o
cmp good.0 $T/images/add.spv
cmp good.1 $T/images/zebin

mkdir new.1
status 1 fatbundle clang-offload-extract -q --stem=new kernels.o
says 'is a folder'
absent new.0

# An old file is replaced only once all are whole, and a link is written through.
echo old > old.0
mkdir old.1
status 1 fatbundle clang-offload-extract -q --stem=old kernels.o
equal "$(cat old.0)" old
rmdir old.1
ln -s elsewhere old.1
fatbundle clang-offload-extract -q --stem=old kernels.o
cmp old.0 good.0
cmp elsewhere good.1
no_temporary_files

# The images of a private file are private, and a compressed one is unpacked.
cp $T/sycl/device-compressed.o private.o
chmod 600 private.o
fatbundle clang-offload-extract -q --stem=private private.o
equal "$(stat -c %a private.0)" 600
equal "$(file_digests private.[0-9]*)" "$(digests private.o)"
