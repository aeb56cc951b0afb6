# A SYCL program and its library lie in two layers. Both are thinned, pass through a registry, and run.
. "$TESTS/common/container_images.sh"
scale -fsycl-targets=spir64_x86_64,spir64
mkdir -p lib bin
sycl_link -fsycl-targets=spir64_x86_64,spir64 -shared scale.o -o lib/libscale.so
g++ main.o -Llib -lscale -Wl,-rpath,\$ORIGIN/../lib:$DPCPP/lib -o bin/app
new_image whole:app
umoci insert --image whole:app lib /opt/lib
umoci insert --image whole:app bin /opt/bin
copy_image oci:whole:app docker-archive:whole.tar:app:1

fatbundle thin - --keep spir64 -o - < <(cat whole.tar) > thin.tar
start_registry
through_registry docker-archive:thin.tar oci:pulled:app
unpack_image pulled:app tree
smaller tree/opt/lib/libscale.so lib/libscale.so
equal "$(digests tree)" "$(digests lib --target spir64)"
prints sum=14850 tree/opt/bin/app
