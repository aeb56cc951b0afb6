# A MIC program's missing or mismatched image is found, and so is the link command that causes it.
cp $T/mic/{triple,tripleMIC}.o .
prints libcoi_device.so.0 fatbundle verify $T/mic/program-stripped --against triple.o
finds mic-image-missing $T/mic/program-lost
finds mic-build-mismatch $T/mic/program-mismatched --against $T/mic/rebuilt.o
says rebuilt.o
finds mic-entry-missing $T/mic/program --against $T/mic/fat-solver.o
finds link-plain-linker --link -- gcc triple.o
says "error[link-missing-runtime]"
finds link-missing-runtime --link -- xild triple.o
passes --link -- mpiifort triple.o
finds link-missing-flag --link -- icc -qno-offload triple.o
ar rcs libx.a triple.o
finds mic-companion-missing --link -- icc main.c libx.a
