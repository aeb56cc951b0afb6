# A lone object, merged members, -flto, a vendor's device object and calls into another library run after a plain link.
. "$TESTS/common/finishing.sh"
scale
features
runs() {
    plain_link main.o "$@" -o app
    prints sum=14850 ./app
}
for source in --compiler=icpx --from=$T/sycl/good; do
    cp $T/sycl/scale.o lone.o
    finished lone.o $source
    runs lone.o
done

ld -r part1.o part2.o part3.o -o merged.o
ar rcs merged.a merged.o
finished merged.a
plain_link app.o merged.a -o app
prints "$ANSWER" ./app

ar rcs caller.a part3.o
ar rcs callee.a part1.o part2.o
finished caller.a --with callee.a
finished callee.a
plain_link app.o caller.a callee.a -o app
prints "$ANSWER" ./app

sycl -fsycl-link scale.o -o device.o
ar rcs own.a scale.o device.o
finished own.a --compiler false
strip --strip-unneeded own.a
runs own.a -pie
sycl_link main.o own.a -o app
prints sum=14850 ./app

scale -flto
finished libscale.a
runs libscale.a
