# The assertions refuse what would let a test pass without checking anything.
# in_subshell COMMAND...: a failed assertion ends only the subshell.
in_subshell() ("$@")
status 1 in_subshell equal "" ""
says "both values are empty"
status 1 in_subshell equal a b
status 1 in_subshell equal a a b
status 1 in_subshell is_empty false
status 1 in_subshell is_empty echo text

equal "$(json '.a[], $x' x=text <<< '{"a": ["b c", 1, {"d": null}]}')" $'b c\n1\n{"d":null}\ntext'
status 1 json . < /dev/null
status 1 json . <<< 'error: no JSON'
status 1 json '.missing[]' <<< '{}'
status 1 json '.a |' <<< '{}'
