# `extract`, `size --html`, `man` and `links` replace only what they wrote themselves, and show nobody a private file.
mode() { stat -c %a "$@" | sort -u | xargs; }
umask 022

mkdir site
echo '{"name": "my app"}' > site/manifest.json
status 2 fatbundle extract $T/hip/kernel.o -o site
says "site/manifest.json: this file would be lost" --force
equal "$(cat site/*)" '{"name": "my app"}'

# An extraction replaces an earlier one, unless a file was edited since.
cp $T/images/add.spv k.spv
fatbundle extract k.spv --disassemble -o parts
chmod 600 parts/*.spv
fatbundle extract k.spv --disassemble -o parts
equal "$(mode parts/*.spv) $(mode parts/manifest.json)" "600 644"
for file in parts/*.spvasm parts/*.spv; do
    echo edited >> $file
    status 2 fatbundle extract k.spv --disassemble -o parts
    equal "$(tail -c 7 $file)" edited
    fatbundle extract k.spv --disassemble --force -o parts
done
cmp k.spv parts/*.spv
flip k.spv 8
fatbundle extract k.spv --disassemble -o parts
cmp k.spv parts/*.spv

# What comes from a private file or folder is private.
mkdir -p tree/closed/inner
cp $T/cuda/cuda.o tree/a.o
cp $T/hip/kernel.o tree/closed/inner/k.o
chmod 644 tree/a.o tree/closed/inner/k.o
fatbundle size tree --html open.html > /dev/null
chmod 700 tree/closed
fatbundle extract tree -o out
equal "$(mode out/a.o/*) $(mode out/closed) $(mode out/closed/inner/k.o/*)" "644 700 600"
fatbundle size tree --html closed.html > /dev/null
equal "$(mode open.html) $(mode closed.html)" "644 600"
fatbundle size tree --html open.html > /dev/null
equal "$(mode open.html)" 600

echo '<!doctype html><title>Mine</title>' > index.html
status 2 fatbundle size tree --html index.html
prints Mine cat index.html

fatbundle man pages
fatbundle man pages
echo mine > notes
ln -sf ../notes pages/fatbundle-list.1
status 2 fatbundle man pages
equal "$(cat notes)" mine
rm -r pages

# Here the program's only file has the name of a link.
mkdir tools
cp "$(command -v fatbundle)" tools/xiar
ln -s tools/xiar fatbundle
./fatbundle links tools
prints fatbundle tools/ranlib --version
no_temporary_files
