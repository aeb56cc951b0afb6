# Libraries from the new driver, with SPIR-V, or with their own device object are repaired and run.
scale --offload-new-driver
fatbundle repair libscale.a -o new.a
plain_link main.o new.a -o app
prints sum=14850 ./app

scale -fsycl-device-obj=spirv
PATH=$(dirname "$(command -v fatbundle)") fatbundle repair libscale.a -o listed.a
sycl_link main.o listed.a -o app
prints sum=14850 ./app

scale
sycl -fPIC -fsycl-link scale.o -o device.o
ar rs libscale.a device.o
fatbundle repair libscale.a --compiler false -o reachable.a
plain_link main.o reachable.a -o app
prints sum=14850 ./app

fatbundle extract device.o -o parts
status 0 fatbundle wrap --image "spir64=$(echo parts/*.spv)" -o bare.o
says "without properties"
plain_link main.o scale.o bare.o -o app
prints sum=14850 ./app
