# A PE section whose stored size reaches far past the file's end is refused, where new sections would go behind it.
cp $T/sycl/lost.exe app.exe
flip app.exe $(($(offset_of '\.data' app.exe) + 19))
ulimit -f 10000
for route in "" --embed; do
    status 2 fatbundle repair app.exe --from $T/sycl/good.exe $route -o new.exe
    says "too unusual"
    absent new.exe
done
