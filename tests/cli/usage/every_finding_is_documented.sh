# docs/findings.md has a row for every code.
cd $T/..
codes=$(find unbundler/src/verify -name '*.rs' -exec cat {} + | tr -d ' \n' | grep -oE \
    '(error\(|Severity::[A-Za-z]+,|severity,|code:)"[a-z-]+"' | cut -d'"' -f2 | sort -u)
[ "$(echo "$codes" | wc -l)" -gt 30 ] || fail "the codes were not found"
for code in $codes; do
    grep -q "^| \`$code\`" docs/findings.md || fail "$code is not in docs/findings.md"
done
