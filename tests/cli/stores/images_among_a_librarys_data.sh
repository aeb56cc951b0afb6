# Cubins and code objects without a container are listed, extracted, judged and thinned. Each keeps its address.
. $TESTS/common/stores.sh

raw_frame $T/stores/sm_100a.cubin > sm_100a.zst
plain=("$T"/stores/{sm_80.cubin,sm_90.cubin,gfx90a.hsaco})
library_of lib.so "${plain[@]}" sm_100a.zst{,,,}
equal "$(targets lib.so)" "sm_80 sm_90 gfx90a sm_100a sm_100a sm_100a sm_100a"
equal "$(digests lib.so | uniq)" "$(file_digests "${plain[@]}" $T/stores/sm_100a.cubin)"
fatbundle extract lib.so --target sm_90 -o parts
cmp parts/*.cubin $T/stores/sm_90.cubin
prints scale fatbundle kernels lib.so --target sm_100a
stored=$(cat "${plain[@]}" sm_100a.zst{,,,} | wc -c)
equal "$(fatbundle size --json lib.so | json .total.device)" $stored

equal "$(answers lib.so a100,h100,b200,t4,gfx90a)" "native native native no native"
passes lib.so --runs-on h100
says chosen-by-library
finds gpu-unsupported lib.so --runs-on t4

fatbundle thin lib.so --for h100 -o thin.so
equal "$(targets thin.so)" "sm_90 gfx90a"
smaller thin.so lib.so
addresses() { nm -D --defined-only $1 | cut -d" " -f1,3; }
equal "$(addresses thin.so)" "$(addresses lib.so)"
cat > read.c << 'END'
#include <stdio.h>
#include <stdlib.h>
extern const char *const volatile start;
__asm__(".data\nstart: .quad image1\n.text");
int main(int count, char **words) { return !fwrite(start, atoi(words[count - 1]), 1, stdout); }
END
cc read.c ./thin.so -o read
./read "$(wc -c < $T/stores/sm_90.cubin)" | cmp - $T/stores/sm_90.cubin
passes thin.so --runs-on h100
status 1 fatbundle verify thin.so --runs-on b200

# A frame that starts as a cubin and claims a terabyte is refused, and is not unpacked.
{
    printf '\x28\xb5\x2f\xfd\xc0\x38\0\0\0\0\0\1\0\0'
    tail -c +7 sm_100a.zst
} > huge.zst
library_of huge.so huge.zst
doubts unreadable huge.so
says limit

# The first page has room for about 60 segments beside the build id. The other holes take no room on disk either.
cp $T/stores/sm_80.cubin large.cubin
truncate -s 60000 large.cubin
raw_frame large.cubin > large.zst
files=()
for _ in {1..150}; do files+=(large.zst "$T/stores/sm_90.cubin"); done
library_of many.so "${files[@]}"
fatbundle thin many.so --for h100 -o sparse.so
[ "$(du -k sparse.so | cut -f1)" -lt 2500 ] || fail "$(du -k sparse.so) KiB are on disk"
fatbundle thin many.so --for h100 -o - | cmp - sparse.so
