# PTX that is labelled compute_90 and says `.target sm_90a` runs on Hopper alone, and the finding says why.
printf '.version 8.0\n.target sm_90 , texmode_unified\n.address_size 64\n.visible .entry fill() { ret; }\n' > k.ptx
fatbundle pack --image compute_90=k.ptx -o honest.fatbin
LC_ALL=C sed 's/sm_90 ,/sm_90a,/' honest.fatbin > tied.fatbin
passes honest.fatbin --runs-on '9.0+PTX, Blackwell'
passes tied.fatbin --runs-on h100
finds gpu-unsupported tied.fatbin --runs-on Blackwell
says CUDA_ERROR_INVALID_PTX .target "repair --add-target sm_120"
finds ptx-missing tied.fatbin --runs-on 9.0+PTX
cat tied.fatbin $T/cuda/plain.fatbin > both.fatbin
finds gpu-partial both.fatbin --runs-on b200
says CUDA_ERROR_INVALID_PTX fill

# A driver after the tables is at least the last one in them. Whether it reads later PTX is not known.
passes honest.fatbin --runs-on sm_140 --cuda-driver 900.10
sed 's/version 8.0/version 12.0/' k.ptx > later.ptx
doubts gpu-unknown later.ptx --runs-on h100 --cuda-driver 900.10
finds cuda-driver-too-old later.ptx --runs-on h100 --cuda-driver 580.65
passes later.ptx --runs-on h100 --cuda-driver 16.0

# What cudaDriverGetVersion gives is a release, and no driver's number.
finds cuda-driver-too-old $T/cuda/cuda.o --runs-on b200 --cuda-driver 12080
status 2 fatbundle verify $T/cuda/cuda.o --runs-on 12.4
says "release of CUDA"
