# A library that an earlier release has hollowed is known as such, and gets its code back.
. $TESTS/common/hollowing.sh
stored=$T/stored/hollowed/libused.so
equal "$(whole_kernels $stored)" "$LAUNCHED"
equal "$(answers $stored h100)" partial
passes $stored --runs-on h100 --used launched.txt
fatbundle repair $stored --from $T/cuda/used.o -o restored.so
passes restored.so --runs-on a100,h100
