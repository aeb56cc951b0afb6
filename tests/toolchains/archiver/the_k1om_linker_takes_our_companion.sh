# The K1OM linker takes the companions that `ar` and `repair` write, and fails where `verify` does.
mic_host $SRC/mic.S -DNAME=triple -DBUILD=icc01 -DCALLS=helper -o triple.o
k1om tripleMIC.o $SRC/mic.S -DNAME=triple -DBUILD=icc01 -DCALLS=helper
mic_host $SRC/mic.S -DNAME=helper -DBUILD=icc01 -o plain.o
k1om half.o $SRC/mic.S -DNAME=helper -DBUILD=icc01
fatbundle pack plain.o --image mic=half.o -o helper.o
links() {
    k1om_ld -shared -z defs -u triple "$1" -o device.so
    prints tripleicc01 fatbundle list --kernels device.so
    says helpericc01
}
fatbundle xiar -qoffload-build cru libx.a triple.o helper.o
links libxMIC.a
gcc $SRC/mic_main.c libx.a -o app
./app

rm libxMIC.a
mkdir halves
mv tripleMIC.o halves/
finds mic-companion-missing libx.a
fatbundle repair libx.a --from halves -o liby.a
links libyMIC.a

cp $T/mic/{solver,solverMIC,pmgrid}.o .
fatbundle ar -qoffload-build rcs libz.a solver.o pmgrid.o
crashes k1om_ld -shared -z defs -u solver libzMIC.a -o never.so
says pmgrid_mp_masterproc_
finds mic-symbol-host-only libz.a
