# Programs of several libraries print the same after `repair` and a plain link, also once a member has changed.
export PYTHONDONTWRITEBYTECODE=1 PATH=$PATH:$LLVM/bin
$TESTS/programs/compare.py openmp 1 6
$TESTS/programs/compare.py sycl 1 4
