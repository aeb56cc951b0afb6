# For every target of CUDA 13.5, a cubin runs on the GPUs for which nvlink takes it, and PTX on those for which ptxas
# compiles it.
cp $TOOLCHAINS/cuda-13.5/nvidia/cu13/bin/{ptxas,nvlink} .
cp $TOOLCHAINS/nvcc-12.9/nvidia/cuda_nvcc/bin/ptxas ptxas-12
chmod +x ptxas nvlink ptxas-12
mapfile -t targets < <(./ptxas --help | grep -oE "'sm_[0-9]+[af]?'" | tr -d "'" | sort -uV)
mapfile -t gpus < <(printf '%s\n' "${targets[@]}" | grep '[0-9]$')
[[ ${gpus[*]} == *sm_107* ]] || fail "ptxas does not know Rubin"

ptx() { printf '.version %s\n.target %s\n.address_size 64\n.visible .entry k() { ret; }\n' "$1" "$2" > k.ptx; }
links() { ./nvlink -arch $1 k.cubin -o linked; }
compiles() { ./ptxas -arch $1 k.ptx -o compiled; }

# agree FILE TOOL ANSWER: the file gets that answer where the tool takes it, for a GPU or for that GPU's own target.
agree() {
    local gpu theirs=()
    for gpu in "${gpus[@]}"; do
        if $2 $gpu 2> /dev/null || $2 ${gpu}a 2> /dev/null; then theirs+=("$3"); else theirs+=(no); fi
    done
    equal "$target: $(answers $1 "${gpus[*]}")" "$target: ${theirs[*]}"
}
for target in "${targets[@]}"; do
    ptx 9.5 $target
    ./ptxas -c -arch $target k.ptx -o k.cubin
    agree k.ptx compiles jit
    agree k.cubin links native
done

# CUDA 12 has another number for Jetson Thor, and marks a cubin for one GPU alone in another place.
for target in sm_100a sm_101 sm_101a sm_101f sm_120a; do
    ptx 8.8 $target
    ./ptxas-12 -c -arch $target k.ptx -o k.cubin
    agree k.ptx compiles jit
    agree k.cubin links native
done

# The PTX of CUDA 13.5 takes its driver.
ptx 9.5 sm_80
passes k.ptx --runs-on Rubin --cuda-driver 620.70.06
finds cuda-driver-too-old k.ptx --runs-on Rubin --cuda-driver 615.71.09
