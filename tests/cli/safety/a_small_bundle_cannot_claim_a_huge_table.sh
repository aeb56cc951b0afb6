# A compressed bundle's table stays in memory, so it is held to a multiple of the bundle's size.
id=hip-amdgcn-amd-amdhsa--gfx90a$(printf 'a%.0s' {1..100000})
echo code > image
fatbundle pack --compress --image $id=image -o long.bundle
status 2 fatbundle list long.bundle
says "the size of the bundle's table" "over the limit"
