# What PyTorch's profiler and Nsight Compute really wrote keeps the launched kernels, however the file was saved.
. $TESTS/common/hollowing.sh
keeps_the_launched() {
    fatbundle thin libused.so --for h100 --used "$1" -o slim.so
    equal "$(whole_kernels slim.so)" "$LAUNCHED"
}
for profile in launched.txt "$T"/profiles/*; do
    keeps_the_launched "$profile"
    gzip < "$profile" > packed.gz
    keeps_the_launched packed.gz
    sed 's/$/\r/' "$profile" | iconv -t UTF-16 > windows.txt
    keeps_the_launched windows.txt
done

# Nsight Systems prints two lines of its own before the table.
cat > nsys.csv << 'END'
Generating SQLite file report1.sqlite from report1.nsys-rep
Processing [report1.sqlite] with [cuda_gpu_kern_sum.py]...
Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name
40.0,1600,1,1600.0,1600.0,1600,1600,0.0,"void demo::<unnamed>::fill<(int)4, (bool)0, float>(T3 *)"
30.0,1200,1,1200.0,1200.0,1200,1200,0.0,add
30.0,1200,1,1200.0,1200.0,1200,1200,0.0,"void demo::apply<demo::Twice>(float *, T1)"

END
keeps_the_launched nsys.csv
echo add_one >> nsys.csv
fatbundle thin libused.so --for h100 --used nsys.csv -o slim.so
equal "$(whole_kernels slim.so)" 'Twice> add add_one fill<4'

# Profiles are joined, a name that was cut short keeps all that it fits, and so does a pattern.
echo 'void demo::apply<demo::…' > short.txt
fatbundle thin libused.so --for h100 --used launched.txt --used short.txt -o slim.so
equal "$(whole_kernels slim.so)" 'Sine> Twice> add fill<4'
fatbundle thin libused.so --for h100 --used short.txt --keep-kernel add -o slim.so
equal "$(whole_kernels slim.so)" 'Sine> Twice> add add_one'
