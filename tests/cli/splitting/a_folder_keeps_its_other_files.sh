# Each library of a folder gets its companions beside it, for the same readers and in the same RECORD.
. "$TESTS/common/packages.sh"
. "$TESTS/common/splitting.sh"
build -shared
mkdir -p site/demo/{lib,more,vendor} site/demo-1.0.dist-info
cp $file site/demo/lib
chmod 750 site/demo/lib/$file
cp -p site/demo/lib/$file site/demo/lib/$file.1
ln site/demo/lib/$file site/demo/more/linked.so
cp $file $T/cuda/cuda.o site/demo/vendor
echo text > site/demo/notes.txt
(cd site && record > ../RECORD && mv ../RECORD demo-1.0.dist-info)
cp -a site pristine

for output in copy site; do
    status 0 fatbundle split site --for sm_80 --for sm_90 --exclude "vendor/$file" -o $output
    says 'cuda.o: ' 'only programs and shared libraries'
    equal "$(cd $output && find . -name '*.companion' | sort | xargs)" \
        "$(echo ./demo/{lib,more}/sm{80,90}-libmodules_so.companion)"
    equal "$(stat -c %a $output/demo/lib/sm90-*)" 750
    diff -r pristine/demo/vendor $output/demo/vendor
    equal "$(sort $output/demo-1.0.dist-info/RECORD | tr -d '\r')" "$(cd $output && record | sort | tr -d '\r')"
    for library in lib/$file lib/$file.1 more/linked.so; do
        ln -sf $output/demo/$library $file
        finds_with '80|90'
    done
done
diff -r copy site
no_temporary_files

prints repaired fatbundle repair site --from site -o site
is_empty find site -name '*.companion'
equal "$(digests site)" "$(digests pristine)"
equal "$(sort site/demo-1.0.dist-info/RECORD | tr -d '\r')" "$(cd site && record | sort | tr -d '\r')"
