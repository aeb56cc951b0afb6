# module TARGET KERNEL...: prints a CUDA fatbin with PTX for the target, such as 80 or 90a, that has these kernels.
# Fatbins may be joined end to end, which gives a library of several modules.
module() {
    printf '.version 8.0\n.target sm_%s\n.address_size 64\n' "$1" > module.ptx
    printf '.visible .entry %s() { ret; }\n' "${@:2}" >> module.ptx
    fatbundle pack --image "compute_$1=module.ptx" -o module.fatbin > /dev/null
    cat module.fatbin
    rm module.ptx module.fatbin
}
