# Response files are read in every usual quoting and encoding, and a loop of them is refused.
mkdir "größe 1"
cp $T/host/x86_64.obj "größe 1/a b.obj"
cp $T/sycl/fill.obj "größe 1/plain.obj"
fatbundle ar rcs clean.a "größe 1/a b.obj" "größe 1/plain.obj"
for text in '"größe 1/a b.obj"\n"größe 1/plain.obj"' 'größe\\ 1/a\\ b.obj größe\\ 1/plain.obj' \
    '"größe 1/a b.obj"\r\n"größe 1/plain.obj"\r\n'; do
    for save in cat "sed 1s/^/\xef\xbb\xbf/" "iconv -f UTF-8 -t UTF-16"; do
        printf %b "$text" | $save > list.rsp
        echo @list.rsp > outer.rsp
        rm -f ours.a
        fatbundle ar rcs ours.a @outer.rsp
        cmp ours.a clean.a
    done
done
printf '"größe 1\\a b.obj"\r\n"größe 1\\plain.obj"\r\n' > list.rsp
fatbundle ar --rsp-quoting=windows rcs windows.a @list.rsp
cmp windows.a clean.a
fatbundle lib /out:ours.lib @list.rsp
cmp <(ar p ours.lib 2> /dev/null | tail -c 100) <(tail -c 100 $T/host/x86_64.obj)
iconv -f UTF-8 -t UTF-16BE <<< plain.obj > unmarked.rsp
status 2 fatbundle ar rcs never.a @unmarked.rsp
says "UTF-16 without a byte-order mark"
echo @loop.rsp > loop.rsp
status 2 fatbundle ar rcs never.a @loop.rsp
