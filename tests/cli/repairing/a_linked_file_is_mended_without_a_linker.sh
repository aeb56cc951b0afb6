# A repaired program registers its kernels, also when moved, stripped or oddly named.
. "$TESTS/common/mock_runtime.sh"
link member.o
chmod 751 app
cp app before
mkdir out
status 2 fatbundle repair app -o out/app
says --from ScaleKernel
PATH=$(dirname "$(command -v fatbundle)") fatbundle repair app --from parts/manifest.json -o out/app
cmp app before
mv out moved
equal "$(stat -c %a moved/app)" 751
prints "$REGISTERED" moved/app
strip moved/*
prints "$REGISTERED" moved/app
passes moved/app
mkdir copy
fatbundle repair moved/app --from good -o copy/app
diff -r moved copy
rm copy/app.kernels.so
finds kernel-library-missing copy/app
fatbundle repair copy/app --from good -o copy/app
cmp copy/app moved/app
prints "$REGISTERED" copy/app
fatbundle repair good -o same
cmp good same
fatbundle repair app --from good -o '$LIB (1)'
prints "$REGISTERED" './$LIB (1)'
