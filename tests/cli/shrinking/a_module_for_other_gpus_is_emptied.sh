# A module that the GPU could not load loses all of its images. The file stays partial for it, and `verify` warns.
. "$TESTS/common/linked_files.sh"
layout 'module first, 100, 100' 'module second, 200000, 0' 'module third, 300000, 0'
build -shared
thins 480000
prints partial fatbundle gpus $file --gpu sm_90
prints "warning[device-code-removed] the host code registers 2" fatbundle verify $file
status 1 fatbundle verify --strict $file --runs-on sm_90
says "with the kernels of 2 empty or unread modules" "before it is thinned"
never_says --ignore-kernel
