# nvlink passes a finished module by. `verify --link` foresees that, and one `repair` of both is the cure.
. "$TESTS/common/finishing.sh"
part helper.o 1
part k.o 2
ar rcs libhelper.a helper.o
echo 'int run_a(int); int main(int count, char **) { return count > 1 && run_a(1); }' | g++ -c -x c++ - -o main.o
fatbundle repair libhelper.a -o libfinished.a
link=("$CUDACXX" -arch=sm_80 main.o k.o libfinished.a "-L$CUDA/targets/x86_64-linux/lib" -o app)
crashes "${link[@]}"
says "Undefined reference"
finds link-calls-finished-code --link -- "${link[@]}"

fatbundle repair k.o libhelper.a -o both
g++ main.o both/k.o both/libhelper.a $CUDA_RUNTIME -o app
passes app --runs-on a100,h100
