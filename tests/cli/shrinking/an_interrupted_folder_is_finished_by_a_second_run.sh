# After a kill each file is the old or the new one, and the same command finishes the job.
. "$TESTS/common/linked_files.sh"
build -shared
fatbundle thin $file --for sm_90 -o thinned
mkdir tree
for number in {100..199}; do cp original tree/$number.so; done
fatbundle thin tree --for sm_90 -o tree &
until compgen -G 'tree/.fatbundle-*' > /dev/null; do :; done
kill -KILL $!
wait $! || true
equal "$(file_digests tree/*.so original thinned | uniq)" "$(file_digests original thinned)"
head -c 1000 original > tree/.fatbundle-AbC123.unfinished
fatbundle thin tree --for sm_90 -o tree
equal "$(file_digests tree/*.so | uniq)" "$(file_digests thinned)"
no_temporary_files
