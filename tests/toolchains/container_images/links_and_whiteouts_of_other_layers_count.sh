# Folders keep their rights, and --exclude holds, where a name means something else because of another layer.
. "$TESTS/common/container_images.sh"
. "$TESTS/common/packages.sh"
mkdir demo
cp $T/hip/libkernels.so demo/l.so
record > RECORD
library=demo/l.so
info=demo-1.0.dist-info

image_of linked:app "usr/ usr/sp/ sp>usr/sp usr/sp/$info/ usr/sp/demo/ usr/sp/$library=$library" \
    "sp/$info/:700:9 sp/$info/RECORD=RECORD"
thins_as_its_tree linked --for gfx90a
equal "$(stat -c '%a %u' found/usr/sp/$info)" "700 9"
equal "$(layers_of oci:linked.thin:app | wc -l)" 3

number=0
for deletion in .wh.sp .wh..wh..opq sp/.wh..wh..opq; do
    image=deleted$((++number))
    image_of $image:app "sp/:777:5 sp/$info/:700:9 k.so=$library" $deletion sp/$library=$library sp/$info/RECORD=RECORD
    thins_as_its_tree $image --for gfx90a
    equal "$(layers_of oci:$image.thin:app | wc -l)" 5
done

image_of hard:app "k.so=$library j.so=$library" keep.so^k.so
thins_as_its_tree hard --for gfx90a --exclude keep.so
says "exclude k.so too"
cmp found/keep.so $library
smaller found/j.so $library

image_of soft:app "usr/ usr/lib/ lib>usr/lib k.so=$library" lib/l.so=$library
thins_as_its_tree soft --for gfx90a --exclude 'usr/lib/*'
cmp found/usr/lib/l.so $library
copy_image oci:soft:app docker-archive:soft.tar
status 2 fatbundle thin - --for gfx90a --exclude 'usr/lib/*' -o never < <(cat soft.tar)
says "exclude lib/l.so too"
absent never

# A symbolic link of a later layer protects its file too, and one to a folder all that lies there.
image_of named:app "usr/ usr/a.so=$library b.so=$library k.so=$library" "lib>usr soname.so>b.so"
thins_as_its_tree named --for gfx90a --exclude soname.so --exclude 'lib/*'
cmp found/usr/a.so $library
cmp found/b.so $library
smaller found/k.so $library
