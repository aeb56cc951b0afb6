# A SYCL library runs after thinning, before a repair and after it.
scale -fsycl-targets=spir64_x86_64,spir64
fatbundle thin libscale.a --drop spir64_x86_64 -o libthin.a
smaller libthin.a libscale.a
sycl_link main.o libthin.a -o app
prints sum=14850 ./app
fatbundle repair libscale.a -o libready.a
fatbundle thin libready.a --keep spir64_x86_64 -o libthin.a
plain_link main.o libthin.a -o app
prints sum=14850 ./app
equal "$(targets app)" sycl-spir64_x86_64
