# However standard output is named as the output, it gets the library and none of the messages.
repair=(fatbundle repair "$T/sycl/libscale.a" --from "$T/sycl/good")
"${repair[@]}" -o file.a
for name in - /dev/stdout /dev/fd/1; do
    "${repair[@]}" -o $name | cmp - file.a
    "${repair[@]}" -o $name >redirected.a
    cmp redirected.a file.a
done
