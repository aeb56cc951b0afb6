# docs/findings.md has a row for every code and for no other, with the severity that `verify` gives.
sed -n 's/^| `\([a-z-]*\)` | \([a-z, ]*\) |.*/\1 \2/p' $T/../docs/findings.md > rows
cut -d' ' -f1 rows | sort > documented
is_empty uniq -d documented

sed -n 's/^ *[A-Z_]* = "\([a-z-]*\)", \([A-Za-z]*\);/\1 \L\2/p' $T/../unbundler/src/finding/codes.rs > table
equal "$(cut -d' ' -f1 table | sort | xargs)" "$(xargs < documented)"
while read -r code severity; do
    grep -q "^$code $severity" rows || fail "$code is not documented as $severity"
done < table

fatbundle verify --strict $T $SRC/host.c --require-target none > report || equal $? 1
grep -oE '(error|warning|undecided|note)\[[a-z-]+\]' report | tr '[]' '  ' | sort -u > given
[ "$(wc -l < given)" -gt 10 ] || fail "the findings were not found"
while read -r severity code; do
    grep -q "^$code .*$severity" rows || fail "$code is not documented as $severity"
done < given
