# What the tests of kernel rows share.

# kernel_rows FIELDS ARGUMENTS...: those fields of each row of `kernels --json`, a line for each row.
kernel_rows() {
    fatbundle kernels --json "${@:2}" |
        json '.files[].kernels[] | [.[$fields | split(" ")[]] | tostring] | join(" ")' fields="$1"
}

# changed_kernels OLD NEW: the change and the name of each kernel that `diff --kernels` reports, on one line.
changed_kernels() {
    status 1 fatbundle diff --kernels "$1" "$2"
    awk '/^  (added|removed|changed)/ && $3 !~ /^[KM]?i?B$/ { print $1, $NF }' <<<"${said-}" | xargs
}
