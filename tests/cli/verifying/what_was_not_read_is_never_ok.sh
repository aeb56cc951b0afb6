# A file or member in a form that is not read is undecided, fails `--strict`, and is never "no device code".
mkdir dist
printf '7z\xbc\xaf\x27\x1c\0\4 and more' > dist/packed.7z
printf '\xcf\xfa\xed\xfe\7\0\0\1\0\0\0\0' > apple.o
printf '\0\0\xff\xff\1\0\x64\x86%028d' 0 > whole-program.obj
printf '\x64\x50\0\0\0\0\0\0%028d' 0 > other-machine.obj
for member in apple.o whole-program.obj other-machine.obj; do
    ar rcS dist/$member.a $member $T/host/x86_64.o
done
for path in dist dist/*; do
    doubts unreadable $path
    never_says ": ok"
done
for command in list size; do
    status 0 fatbundle $command dist
    says "not read: dist/apple.o.a(apple.o) (12 B)" Mach-O /GL 7-Zip "unknown format or machine"
    never_says "no device code"
done
status 1 fatbundle diff dist/apple.o.a dist/whole-program.obj.a
says "may differ"
