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
