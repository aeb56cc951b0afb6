# Neither a hidden copy nor another tag hides that an image would lose all of its code, and neither causes a warning.
. "$TESTS/common/container_images.sh"
cp $T/hip/libkernels.so all.so
cp $T/stored/linked-and-finished/thinned-hip.so gfx90a.so

image_of hidden:app k.so=all.so k.so=gfx90a.so
status 2 fatbundle thin hidden --for gfx1100 -o never
says "none of its device code runs on gfx1100"
copy_image oci:hidden:app docker-archive:hidden.tar
status 2 fatbundle thin - --for gfx1100 -o never < <(cat hidden.tar)
says "none of its device code runs on gfx1100"
status 0 fatbundle thin hidden --for gfx1100 --force -o forced

image_of tags:good k.so=all.so
image_of tags:bad k.so=gfx90a.so
status 2 fatbundle thin tags --for gfx1100 -o never
says "bad: none of its device code runs on gfx1100"
absent never

image_of replaced:app k.so=gfx90a.so k.so=all.so
thins_as_its_tree replaced --for gfx1100
never_says "no device code runs"

# The file is still there under its second name.
image_of linked:app "a.so=all.so b.so^a.so" a.so=gfx90a.so
thins_as_its_tree linked --for gfx1100
says "so it was dropped, in a.so"

# `doctor` reads an image that is a folder.
image_of as-folder:app "k.so=$T/hip/libkernels.so"
status 0 fatbundle doctor as-folder --gpu gfx90a
status 1 fatbundle doctor as-folder --gpu gfx942
says "does not run"
