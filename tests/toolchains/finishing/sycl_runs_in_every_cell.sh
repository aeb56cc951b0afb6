# A finished SYCL library gives the right result with every linker, --gc-sections and strip.
. "$TESTS/common/finishing.sh"
scale
finished libscale.a
runs() {
    g++ main.o "$@" $RUNTIME -o app
    prints sum=14850 ./app
}
each_cell libscale.a runs
