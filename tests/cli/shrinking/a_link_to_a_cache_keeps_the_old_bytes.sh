# uv and conda install hard links to their caches. Thinning leaves those whole, and says that their space is not freed.
mkdir cache site
cp $T/cuda/cuda.o cache
ln cache/cuda.o site/cuda.o
ln cache/cuda.o lone.o
cp $T/cuda/cuda.o site/own.o
ln site/own.o site/own-link.o

fatbundle thin site --for h100 --json -o site > report.json
equal "$(json '.paths[0].kept_by_links' < report.json)" "$(wc -c < cache/cuda.o)"
prints "other hard links" fatbundle thin lone.o --for h100 -o lone.o
cmp cache/cuda.o $T/cuda/cuda.o

status 0 fatbundle thin cache --for h100 -o cache
never_says "hard links"
