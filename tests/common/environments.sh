# Python environments without any Python, a machine with a pretended GPU, and libraries to install.
unset VIRTUAL_ENV CONDA_PREFIX PYTHONPATH HSA_OVERRIDE_GFX_VERSION
site=env/lib/python3.12/site-packages
mkdir -p $site env/bin tools
echo 'include-system-site-packages = false' > env/pyvenv.cfg

# whole.so has sm_80, sm_90 and PTX; ampere.so has only sm_80.
gcc -shared $T/cuda/cuda.o -o whole.so
fatbundle thin whole.so --keep sm_80 --force -o ampere.so > /dev/null 2>&1

# installs NAME VERSION FILE[=PATH]...: installs the files into $site as pip does, by default in the folder NAME.
installs() {
    local info=$site/${1//-/_}-$2.dist-info file path
    mkdir -p $info
    printf 'Metadata-Version: 2.1\r\nName: %s\r\nVersion: %s\r\n' "$1" $2 > $info/METADATA
    for file in "${@:3}"; do
        path=$1/${file##*/}
        [[ $file == *=* ]] && path=${file#*=}
        mkdir -p "$site/${path%/*}"
        cp "${file%%=*}" "$site/$path"
        echo "$path,,$(wc -c < "$site/$path")" >> $info/RECORD
    done
}

# tool PATH LINE...: writes a program.
tool() {
    printf '%s\n' '#!/bin/sh' "${@:2}" > $1
    chmod +x $1
}

# has_gpu CAPABILITY RELEASE: from now on, nvidia-smi shows this GPU and this release of CUDA.
has_gpu() {
    tool tools/nvidia-smi "[ \$# = 0 ] && echo '| NVIDIA-SMI 1.2  CUDA Version: $2  |' || echo $1"
    PATH=$PWD/tools:$PATH
}

# rows ARGUMENTS...: the name, version and answers of each package, with commas between the packages.
rows() {
    { fatbundle doctor --json "$@" || true; } |
        json '[.distributions[] | "\(.name) \(.version) \([.gpus[].answer] | join("/"))"] | join(", ")'
}
