# Puts our binary into tools/, behind scripts that log each call.
mkdir tools
for name in clang-offload-bundler clang-offload-packager llvm-offload-binary; do
    printf '#!/bin/sh\necho %s "$@" >> %s/calls\nexec %s %s "$@"\n' $name $PWD "$(command -v fatbundle)" $name > \
        tools/$name
    chmod +x tools/$name
done
was_called() {
    prints "$1" cat calls
    rm calls
}
