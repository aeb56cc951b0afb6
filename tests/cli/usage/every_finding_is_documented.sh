# docs/findings.md has a row for every code and for no other, with the severity that `verify` gives.
sed -n 's/^| `\([a-z-]*\)` | \([a-z, ]*\) |.*/\1 \2/p' $T/../docs/findings.md > rows
cut -d' ' -f1 rows | sort > documented
equal "$(uniq -d documented)" ""

# source_in PATTERN: the code in those files of the crate, on one line and without unit tests.
source_in() {
    find $T/../unbundler/src -regextype egrep -regex "$1" -exec sed -s '/^#\[cfg(test)\]/,$d' {} + | tr -s ' \n' ' '
}
words() { cut -d'"' -f2 | sort -u; }
source_in '.*\.rs' | grep -oE '"[a-z-]+"' | words > spelled
equal "documented, but not in the source: $(comm -23 documented spelled | xargs)" "documented, but not in the source: "

# A hyphenated word in the checks counts as a code however it is used, unless it is a known tool or option.
source_in '.*/src/(verify|finding)/.*\.rs' > checks
grep -oE '"[a-z]+(-[a-z]+)+"|(error\(|Severity::[A-Za-z]+,|severity,|code:) ?"[a-z-]+"' checks | words |
    grep -vxE '.*-cl|lld-link|(no-)?whole-archive|(push|pop)-state|require-defined|mic-companion' > codes
[ "$(wc -l < codes)" -gt 30 ] || fail "the codes were not found"
equal "not documented: $(comm -13 documented codes | xargs)" "not documented: "

fatbundle verify --strict $T $SRC/host.c --require-target none > report || equal $? 1
grep -oE '(error|warning|undecided|note)\[[a-z-]+\]' report | tr '[]' '  ' | sort -u > given
[ "$(wc -l < given)" -gt 10 ] || fail "the findings were not found"
while read -r severity code; do
    grep -q "^$code .*$severity" rows || fail "$code is not documented as $severity"
done < given
