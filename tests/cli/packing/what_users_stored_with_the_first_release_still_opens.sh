# The manifest and repaired files of the first release are read, rebuilt and found healthy.
stored=$T/stored/schema-1
fatbundle pack --manifest $stored/parts -o again.a
for library in $stored/repaired.a again.a; do
    passes $library --manifest $stored/parts
    says "note[ready] fill.obj"
    # That release left these two unfinished, and said nothing.
    cp $library finished.a
    fatbundle ar d finished.a cuda-rdc.o omp_linked.o
    fatbundle repair finished.a -o same.a
    cmp finished.a same.a
done
passes $stored/app
prints ScaleKernel fatbundle list --kernels $stored/app
