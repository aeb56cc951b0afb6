# Every option for GPUs takes a target id as `list` prints it.
library=$T/hip/libkernels.so
id=hipv4-amdgcn-amd-amdhsa--gfx90a
prints $id targets $library
passes $library --runs-on $id
prints 'thinning for gfx90a would' fatbundle size $library --for $id
fatbundle thin $library --for $id -o thin.so
equal "$(targets thin.so | tr ' ' '\n' | grep gfx | sort -u)" $id

gpus() { fatbundle gpus --json $library --gpu "$1" | json '[.gpus[].gpu] | join(" ")'; }
equal "$(gpus $id:xnack-)" "$(gpus gfx90a:xnack-)"
equal "$(gpus hip-amdgcn-amd-amdhsa--gfx11-generic)" "$(gpus gfx11-generic)"
equal "$(gpus openmp-nvptx64-nvidia-cuda--sm_80)" sm_80
equal "$(gpus sycl-spir64_gen-unknown-unknown-pvc,sycl-intel_gpu_pvc)" pvc
status 2 fatbundle gpus $library --gpu hipv4-amdgcn-amd-amdhsa--gfx9999
