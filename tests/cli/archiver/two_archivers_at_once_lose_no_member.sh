# Archivers that update one library at the same time lose no member.
for n in $(seq 24); do
    cp $T/host/x86_64.o m$n.o
    fatbundle ar rcs lib.a m$n.o &
done
wait
equal "$(ar t lib.a | wc -l)" 24
no_temporary_files
