# A module that the GPU could not load loses all of its images. The file stays partial for it, and `verify` warns.
. "$TESTS/common/linked_files.sh"
layout 'module first, 100, 100' 'module second, 200000, 0' 'module third, 300000, 0'
build -shared
thins 480000
prints partial fatbundle gpus $file --gpu sm_90
passes $file
says "note[thinned] it was thinned for sm_90, which left nothing of 2 modules"
finds gpu-partial $file --runs-on sm_90
says "before it was thinned, it already lacked code"
strip $file
finds gpu-thinned-away $file --runs-on sm_80

# Without the mark, nothing shows that the modules were emptied on purpose.
fatbundle thin original --drop sm_80 --force -o unmarked
finds device-code-removed unmarked
