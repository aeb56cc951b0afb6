# Each kpack archive goes to the wheel of its GPU, where its host still finds it. `repair` puts the archives back.
mkdir -p tree/demo/{lib,.kpack}
cp $T/stores/libdemo.so tree/demo/lib
cp $T/stores/demo_*.kpack tree/demo/.kpack
wheel=demo-1.0-py3-none-linux_x86_64.whl
make_wheel tree $wheel

archives_in() { fatbundle verify --json "$1" | json '.files[].path' | sed -n 's/.*!demo\/.kpack\///p' | sort; }
status 0 fatbundle split $wheel --for gfx90a -o dist
equal "$(archives_in dist/demo_device_gfx90a-*)" demo_gfx90a.kpack
equal "$(archives_in dist/demo_device_other-*)" demo_gfx1100.kpack
is_empty archives_in dist/$wheel
equal "$(digests dist)" "$(digests $wheel)"
for path in dist dist/$wheel; do
    passes $path --runs-on gfx90a,gfx1100
    status 1 fatbundle verify $path --runs-on gfx942
done

mkdir joined
prints 'repaired and verified' fatbundle repair dist/$wheel --from dist -o joined
equal "$(archives_in joined/$wheel)" "$(archives_in $wheel)"
equal "$(digests joined/$wheel)" "$(digests $wheel)"

rm dist/demo_device_gfx90a-*
finds companion-missing dist --runs-on gfx90a
says demo-device-gfx90a==1.0

# A wheel that was faulty before it was split is not called verified once it is joined.
touch tree/demo/lib/libempty.so
rm $wheel
make_wheel tree $wheel
fatbundle split $wheel --for gfx90a -o faulty > /dev/null
status 1 fatbundle repair faulty/$wheel --from faulty -o joined
says 'other faults remain' libempty.so
