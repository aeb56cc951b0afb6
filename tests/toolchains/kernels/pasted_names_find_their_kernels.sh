# Each kernel of a shipped library is found by the name that GNU's and LLVM's demanglers print for it.
. $TESTS/common/kernels.sh
library=$(echo $TOOLCHAINS/corpus/faiss/unpacked/faiss/_swigfaiss.*.so)
kernel_rows name $library --target sm_75 | grep -E 'faiss.*(Lb[01]|Li[0-9])' | sort -u | awk 'NR % 16 == 0' > names
grep -q _Z names
for demangler in c++filt $LLVM/bin/llvm-cxxfilt; do
    mapfile -t patterns < <($demangler < names | sed 's/^/--kernel=/')
    kernel_rows name $library --target sm_75 "${patterns[@]}" | sort -u | cmp - names
done
