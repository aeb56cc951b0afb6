# Each form of sha256sum's lists is set right, also by runs side by side. A signature of any of them needs --force.
mkdir -p release/lib
for name in a b c d; do
    gcc -shared $T/cuda/cuda.o -o release/lib/$name.so
done
cp -r release signed
(
    cd release
    sha256sum lib/*.so > SHA256SUMS
    sha512sum --tag lib/*.so > SHA512SUMS
    md5sum "$PWD"/lib/*.so > MD5SUMS
    sha256sum lib/a.so | cut -c1-64 > lib/a.so.sha256
    printf '%s\n' lib/*.so | xargs -P4 -I{} fatbundle thin {} --for sm_80 -o {}
    sha256sum --check --strict SHA256SUMS
    sha512sum --check --strict SHA512SUMS
    md5sum --check --strict MD5SUMS
    equal "$(cat lib/a.so.sha256)" "$(file_digests lib/a.so)"
)
smaller release/lib/d.so signed/lib/d.so

refuses() {
    status 2 fatbundle thin signed --for sm_80 -o signed
    says 'void the signature' "$1"
    equal "$(targets signed/lib/a.so)" "$(targets $T/cuda/cuda.o)"
}
touch signed/lib/b.so.sig
refuses b.so.sig
mv signed/lib/b.so.sig signed/SHA256SUMS.asc
(cd signed && sha256sum lib/*.so > SHA256SUMS)
refuses SHA256SUMS.asc
rm signed/SHA256SUMS.asc
sed -i '1i -----BEGIN PGP SIGNED MESSAGE-----' signed/SHA256SUMS
refuses SHA256SUMS
prints 'void the signature' fatbundle thin signed --for sm_80 -o signed --force
