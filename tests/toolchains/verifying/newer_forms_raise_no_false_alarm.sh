# OpenMP on SPIR-V, upstream's SYCL, SYCLBIN and ARM64EC are read, and healthy.
echo 'int omp_is_initial_device(void);' > omp.h
icx -I. -fiopenmp -fopenmp-targets=spir64 -c $SRC/omp_lib.c -o intel.o
passes intel.o
prints __omp_offloading fatbundle list --kernels intel.o

clang-22 -fopenmp -fopenmp-targets=spirv64-intel -nogpulib -c $SRC/omp_lib.c -o upstream.o
passes upstream.o

cat > k.cpp <<'EOF'
template <class Name, class Body> [[clang::sycl_kernel_entry_point(Name)]] void single(Body body) { body(); }
void run(int *p) { single<class Fill>([=] { *p = 1; }); }
EOF
clang-22 -fsycl -c k.cpp -o sycl.o
passes sycl.o
prints Fill fatbundle list --kernels sycl.o

$INTEL/clang++ -fsycl --offload-new-driver -fsyclbin=input -fno-sycl-device-lib=all $SRC/bare_kernel.cpp -o k.syclbin
passes k.syclbin --runs-on pvc
prints fill fatbundle list --kernels k.syclbin

hip --target=arm64ec-pc-windows-msvc -c $SRC/kernel.hip -o ec.obj
equal "$(targets ec.obj)" "$(targets $T/hip/kernel.obj)"
