# A manifest without hosts, of a newer schema, with an outside path or a wrong digest is refused.
fatbundle extract $T/sycl/scale.o -o partial
status 2 fatbundle pack --manifest partial -o out
says --host
fatbundle extract $T/sycl/scale.o --host -o parts
json '.schema = 2' < parts/manifest.json > parts/newer.json
status 2 fatbundle pack --manifest parts/newer.json -o out
json '.images[].file |= "../partial/" + .' < parts/manifest.json > parts/escape.json
status 2 fatbundle pack --manifest parts/escape.json -o out
says outside
flip parts/0-* 100
status 2 fatbundle pack --manifest parts -o out
says SHA-256
absent out
status 2 fatbundle extract $T/sycl/good --host -o never
absent never
