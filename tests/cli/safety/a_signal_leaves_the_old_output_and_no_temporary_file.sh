# A signal during a write leaves the old output, and no temporary file where it can be caught.
. "$TESTS/common/slow_write.sh"
for case in INT=130 TERM=143; do
    start
    kill -${case%=*} $!
    ends_with ${case#*=}
    prints interrupted cat errors
    no_temporary_files
done
start
kill -KILL $!
ends_with 137
