# A file that does not exist is an error, though one with a like name does. Only `lib` separates with backslashes.
mkdir d
for file in da.o d/a.o "b c.o"; do
    cp $T/host/x86_64.o "$file"
done
printf '%s\n' 'd\a.o' > list.rsp
echo da.o > dl.rsp
for argument in 'd\a.o' @list.rsp '@d\l.rsp'; do
    status 2 fatbundle ar rc never.a "$argument"
    says backslash
done
status 2 fatbundle ar -M <<< $'CREATE never.a\nADDMOD d\\a.o\nSAVE'
says backslash
status 2 fatbundle ar -M <<< $'CREATE never.a\nADDMOD b c.o\nSAVE'
status 1 fatbundle clang-offload-bundler -type=bc -targets=host-x86_64-unknown-linux-gnu -input='d\a.o' -output=never.a
says backslash
absent never.a

# Nor is one member, library or output taken for another.
fatbundle ar rc dx.a da.o d/a.o
cp dx.a before.a
status 0 fatbundle ar d dx.a 'd\a.o'
says "no member"
fatbundle ar rc 'd\x.a' da.o
cmp dx.a before.a
absent d/x.a

# What an argument means does not depend on the files that lie about.
touch ./-v deps
status 0 fatbundle ar rc plain.a da.o -v
says "a - da.o"
equal "$(ar t plain.a)" da.o
fatbundle ar rcl deps needs.a da.o
equal "$(ar t needs.a | xargs)" "da.o __.LIBDEP"

cp $T/host/x86_64.obj db.obj
status 2 fatbundle lib /out:never.lib 'd\b.obj'
cp $T/sycl/fill.obj d/b.obj
fatbundle lib '/out:d\x.lib' 'd\b.obj'
equal "$(fatbundle lib /list d/x.lib)" d/b.obj
