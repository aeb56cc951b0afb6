# The summary leads, clean files take no lines, and a file without device code fails no target.
mkdir -p dist/many
cp $T/sycl/good $T/sycl/lost dist
for number in $(seq 200); do cp $T/host/x86_64.o dist/many/$number.o; done
finds kernel-missing dist
equal "$(sed -n 1p <<<"${said-}")" "dist: FAILED, 1 error (202 files)"
never_says many/
passes dist --require-target spir64 --exclude lost

status 1 fatbundle verify dist --format github
says "::error file=dist/lost,title=kernel-missing::"
mv dist/lost 'dist/<b>`x'
status 1 fatbundle verify dist --format markdown
says '### `dist`: FAILED' '``dist/<b>`x``' '- **error** `kernel-missing`'
