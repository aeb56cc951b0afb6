# A hollowed file says so, also after `strip` and another `thin`, and passes only for the workloads that it serves.
. $TESTS/common/hollowing.sh
status 0 fatbundle thin libused.so --for h100,9.0+PTX --used launched.txt -o slim.so
says 'with 3 kernels whole and 3 hollow' 'left whole:' 'of PTX'
fatbundle thin slim.so --for h100,9.0+PTX --used launched.txt -o again.so
cmp slim.so again.so
# A later GPU compiles the PTX, which is whole.
passes slim.so --runs-on b200
status 2 fatbundle repair slim.so -o repaired.so
says --from
fatbundle thin slim.so --for h100 -o slim.so
strip slim.so

figures() { fatbundle kernels --json "$1" --target sm_90 | json '.files[].kernels[] | del(.hollow, .index) | tojson'; }
equal "$(figures slim.so)" "$(figures libused.so)"
prints hollow fatbundle kernels slim.so
equal "$(answers slim.so h100)" partial
prints 'kernels are hollow' fatbundle gpus slim.so

passes slim.so
says hollowed
finds kernel-hollow slim.so --runs-on h100
passes slim.so --runs-on h100 --used launched.txt
passes slim.so --used $T/profiles/torch.json
says profile-unmatched
echo add_one > more.txt
finds kernel-hollow slim.so --used launched.txt --used more.txt
says add_one 'launch failure'

# A cubin that was taken out has no mark, but its code shows it.
fatbundle extract slim.so --target sm_90 -o parts
finds kernel-hollow parts/*.cubin --runs-on h100
