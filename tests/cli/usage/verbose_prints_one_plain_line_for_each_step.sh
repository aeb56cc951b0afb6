# Each line of `--verbose` has a time, a step and at most once a path. Writing is a step too.
cp $T/cuda/cuda.o .
status 0 fatbundle extract cuda.o -o parts --verbose
says ' ms  read tables: cuda.o' ' ms  write images: parts'

fatbundle verify cuda.o --verbose 2> steps
grep -q ' ms  check: cuda.o$' steps
status 1 grep -Ev '^ *[0-9]+[.][0-9] ms  [a-z ]+(: cuda.o)?$' steps
