# If one of the files of `extract` cannot be written, none is.
fatbundle extract $T/hip/kernel.o -o parts
for file in parts/[01]-*; do
    echo old > $file
done
rm parts/manifest.json
mkdir parts/manifest.json
status 2 fatbundle extract $T/hip/kernel.o -o parts
equal "$(cat parts/[01]-* | xargs)" "old old"
no_temporary_files
