# A library behind /link is an error, and a member that the link never needed is none.
cp $T/sycl/{fill.lib,libscale.a} .
echo '/nologo /link "fill.lib" /out:app.exe' > link.rsp
finds link-after-link --link -- icx-cl -fsycl main.cpp @link.rsp
says fill.lib "before /link"
passes --link -- icx-cl -fsycl main.cpp fill.lib /link /out:app.exe

echo 'int triple(int); int main(void) { return triple(0); }' | gcc -x c -c - -o main.o
gcc main.o libscale.a -o app
strip app -o stripped
passes app stripped --against libscale.a
passes --link -- gcc main.o libscale.a
finds link-plain-linker --link -- gcc main.o -Wl,--whole-archive libscale.a

fatbundle wrap --image spir64=$T/images/add.spv -o other.o
gcc -shared -s -Wl,-u,_Z9scale_sumii libscale.a other.o -o libpartial.so
finds kernel-missing libpartial.so --against libscale.a
says "libscale.a(scale.o)" "did not see"
