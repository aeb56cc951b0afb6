# An image over 4 GiB is packed, archived and linked, or refused where the format cannot hold it.
truncate -s 4100M big
printf end >> big
for host in x86_64.obj i386.o; do
    status 2 fatbundle pack $T/host/$host --image spir64=big -o never
    says "4 GiB"
done
status 2 fatbundle pack --image spir64=big --compress-version 2 -o never
says "version 3"
absent never
fatbundle pack --image spir64=big --compress -o packed
fatbundle clang-offload-bundler -type=bc -unbundle -targets=sycl-spir64-unknown-unknown -input=packed -output=- |
    cmp - big

fatbundle pack $T/host/x86_64.o --image spir64=big -o fat.o
rm big
prints "4.0 GiB" fatbundle list fat.o
fatbundle ar rcs lib.a fat.o $T/mic/pmgrid.o
rm fat.o
equal "$(head -c 15 lib.a | tail -c 7)" /SYM64/
echo 'int pmgrid_mp_masterproc_(void); int main(void) { return !pmgrid_mp_masterproc_(); }' |
    gcc -x c - -x none lib.a -o app
./app
