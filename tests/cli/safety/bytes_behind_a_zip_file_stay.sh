# What was appended to a zip file is still there once a file in it has changed.
gcc -shared $T/cuda/cuda.o -o k.so
python3 -m zipfile -c whole.zip k.so
printf appended >> whole.zip
fatbundle thin whole.zip --for sm_80 -o thin.zip
equal "$(tail -c 8 thin.zip)" appended
python3 -m zipfile -e thin.zip unpacked
equal "$(targets unpacked/k.so)" sm_80
