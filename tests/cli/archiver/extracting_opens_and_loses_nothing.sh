# A member is no more open than its library or the file that it replaces, and replaces no file of another name.
umask 022
mkdir in
cp $T/host/x86_64.obj in/a.obj
echo text > in/b.txt
fatbundle ar rc x.a in/a.obj in/b.txt
touch a.obj
chmod 600 a.obj
fatbundle ar x x.a
equal "$(stat -c %a a.obj b.txt | xargs)" "600 644"

chmod 640 x.a
for command in "ar x x.a a.obj" "ar -M" "lib /extract:a.obj x.a"; do
    rm a.obj
    fatbundle $command <<< $'OPEN x.a\nEXTRACT a.obj'
    equal "$(stat -c %a a.obj)" 600
    cmp a.obj in/a.obj
done

rm a.obj b.txt
status 1 fatbundle ar x x.a a.obj none.obj
absent a.obj

# The second b.txt gets a name that is made up.
fatbundle ar rc names.a in/b.txt
fatbundle ar qP names.a in/b.txt
echo mine > 'b~2.txt'
status 2 fatbundle ar x names.a
equal "$(cat 'b~2.txt')" mine
absent b.txt
rm 'b~2.txt'
fatbundle ar x names.a
fatbundle ar x names.a
cmp 'b~2.txt' in/b.txt
