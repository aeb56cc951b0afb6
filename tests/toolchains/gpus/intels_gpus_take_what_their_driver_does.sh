# Machine code serves its device and that one's relatives. For any other, the driver compiles the SPIR-V in it.
echo 'kernel void fill(global int* p) { *p = 7; }' > k.cl
zebin() { ocloc compile -q -file k.cl --format zebin -output_no_suffix -output "$@"; }
gpus='Arc A770, Arc A380, Max 1550'
zebin with-spirv -device acm-g10
equal "$(answers with-spirv "$gpus")" "native native jit"
zebin g10 -device acm-g10 -exclude_ir
equal "$(answers g10 "$gpus")" "native native no"

# In an archive, the driver first goes by the member's name, and then by its content.
archive() {
    cp $1 $2
    rm -f k.a
    ar rcS k.a $2
    answers k.a "$gpus"
}
equal "$(archive g10 64.dg2)" "native native no"
equal "$(archive g10 64.12.55.8)" "native no no"
equal "$(archive g10 64.pvc)" "no no no"
equal "$(archive with-spirv 64.pvc)" "no no jit"

# An image that needs double precision is a gap on an Arc A770, and the kernels in other images are not.
cat > scal.cpp <<'C'
#include <sycl/detail/core.hpp>
void scal(sycl::queue &q, double *x, double a) { q.single_task<class Dscal>([=] { *x *= a; }); }
void scal(sycl::queue &q, float *x, float a) { q.single_task<class Sscal>([=] { *x *= a; }); }
C
sycl -O2 -fPIC -shared scal.cpp -o libscal.so
passes libscal.so --runs-on 'Max 1550, Arc B580'
finds gpu-partial libscal.so --runs-on 'Arc A770'
says "double precision" "aspect fp64" Dscal
never_says Sscal
