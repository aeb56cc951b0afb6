# An input that shrinks while it is read is an error that leaves the old output.
. "$TESTS/common/slow_write.sh"
start
truncate -s 1M big
ends_with 2
prints 'changed while' cat errors
no_temporary_files
