# `wrap` registers a donor's images with all their attributes, and refuses unfinished ones.
. "$TESTS/common/mock_runtime.sh"
for source in "--from good" "--manifest parts/manifest.json" "--image spir64=$(echo parts/*.spv)"; do
    fatbundle wrap $source -o wrapped.o
    link wrapped.o -Wl,--gc-sections
    prints "$REGISTERED" ./app
done
attributes() {
    rm -rf again
    fatbundle extract $1 -o again > /dev/null
    json '.images[] | del(.file, .place)' < again/manifest.json
}
for donor in good $T/sycl/{device-compressed.o,device-cpu-aot.o,good.exe}; do
    for host in x86_64-linux-gnu x86_64-pc-windows-msvc; do
        fatbundle wrap --from $donor --host $host -o wrapped
        equal "$(attributes $donor)" "$(attributes wrapped)"
    done
done
prints "SYCL/misc properties" attributes good
fatbundle wrap --from good --record-version 3 -o three.o
equal "$(attributes three.o | json .attributes.sycl.version)" 3
fatbundle diff good three.o
status 2 fatbundle wrap --from scale.o -o never
says "device link"
status 2 fatbundle wrap --image spir64=$T/images/zebin -o never
status 2 fatbundle wrap --from good --host riscv64-linux-gnu -o never
absent never
