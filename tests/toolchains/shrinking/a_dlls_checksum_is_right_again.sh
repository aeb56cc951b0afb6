# A DLL that had a checksum gets the one that binutils would give it, and one without stays without.
. "$TESTS/common/linked_files.sh"
field() { echo $(($(od -An -tu4 -j60 -N4 "$1") + 88)); }
stored() { od -An -tu4 -j"$(field "$1")" -N4 "$1" | xargs; }
computed() {
    od -An -v -tu2 -w2 "$1" | awk -v skip=$(($(field "$1") / 2)) -v size="$(wc -c < "$1")" '
        NR != skip + 1 && NR != skip + 2 { sum += $1; if (sum > 65535) sum -= 65535 }
        END { print sum + size }'
}
mingw -shared -I. $SRC/modules.{c,S} -o modules.dll
equal "$(stored modules.dll)" "$(computed modules.dll)"
fatbundle thin modules.dll --for sm_90 -o thin.dll
smaller thin.dll modules.dll
equal "$(stored thin.dll)" "$(computed thin.dll)"

dd if=/dev/zero of=modules.dll bs=1 seek="$(field modules.dll)" count=4 conv=notrunc status=none
fatbundle thin modules.dll --for sm_90 -o thin.dll
equal "$(stored thin.dll)" 0
