# lld-link and llvm-lib take the libraries that `lib` writes.
mkdir "a folder"
cp $T/host/x86_64.obj "a folder/größe with a long name.obj"
printf '/NoLogo\r\n"a folder\\größe with a long name.obj"\r\n' | iconv -t UTF-16 > objects.rsp
fatbundle xilib -OUT:first.lib /machine:x64 @objects.rsp
fatbundle xild -lib /out:all.lib first.lib $T/sycl/device.obj $SYCL_LIB
lld-link-22 /dll /noentry /nodefaultlib /export:triple /include:__imp___sycl_register_lib all.lib /out:app.dll
equal "$(llvm-lib-22 /list all.lib | sort)" "$(fatbundle lib /list all.lib | sort)"
