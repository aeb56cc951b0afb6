# What the tests of kernel rows share.

# kernel_rows FIELDS ARGUMENTS...: those fields of each row of `kernels --json`, a line for each row.
kernel_rows() {
    fatbundle kernels --json "${@:2}" | awk -v fields="$1" '
        BEGIN { count = split(fields, wanted, " ") }
        /^          "/ { value = $2; gsub(/[",]/, "", value); row[substr($1, 2, length($1) - 3)] = value }
        /^          "arguments"/ { for (n = 1; n <= count; n++) printf "%s%s", row[wanted[n]], n < count ? " " : "\n" }'
}

# changed_kernels OLD NEW: the change and the name of each kernel that `diff --kernels` reports, on one line.
changed_kernels() {
    status 1 fatbundle diff --kernels "$1" "$2"
    awk '/^  (added|removed|changed)/ && $3 !~ /^[KM]?i?B$/ { print $1, $NF }' <<<"${said-}" | xargs
}
