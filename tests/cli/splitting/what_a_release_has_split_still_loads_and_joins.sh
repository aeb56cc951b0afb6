# The hosts, companions and wheels in testdata/stored are read, loaded and joined as on the day they were written.
stored=$T/stored/split
wheel=demo-1.0-py3-none-linux_x86_64.whl
gcc $SRC/registered.c -o registered -ldl

passes $stored/libkernels.so --runs-on gfx90a,gfx1100
passes $stored/libmodules.so --runs-on sm_80,sm_90
for name in libkernels libmodules; do
    ./registered $stored/$name.so > $name.given
    equal "$(digests $name.given)" "$(digests $stored/$name.so)"
    prints repaired fatbundle repair $stored/$name.so --from $stored -o $name.so
    equal "$(digests $name.so)" "$(digests $name.given)"
done
equal "$(targets libmodules.so)" 'sm_80 sm_90 sm_80 sm_90'

passes $stored/$wheel --runs-on gfx90a,gfx1100
prints repaired fatbundle repair $stored/$wheel --from $stored -o $wheel
passes $wheel --runs-on gfx90a,gfx1100
equal "$(digests $wheel | wc -l)" 4
