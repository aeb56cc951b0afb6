# Assertions for the tests' scripts. Each ends the script with a reason, as `set -e` overlooks a negated command.
# It overlooks a failure before `&&` too, so the scripts give each command its own line.

fail() {
    echo "FAILED: $*" >&2
    local depth
    for ((depth = 1; depth < ${#BASH_SOURCE[@]} - 1; depth++)); do
        echo "    at ${BASH_SOURCE[depth]}:${BASH_LINENO[depth - 1]}" >&2
    done
    exit 1
}

# status N COMMAND...: the command ends with N. Its output, of both kinds, is left in $said.
status() {
    local expected=$1 actual=0
    said=$("${@:2}" 2>&1) || actual=$?
    [ "$actual" = "$expected" ] || fail "'${*:2}' ended with $actual instead of $expected: $said"
}

# crashes COMMAND...: the command ends with anything but 0.
crashes() {
    if said=$("$@" 2>&1); then fail "'$*' succeeded: $said"; fi
}

# says TEXT...: the output of the last `status` holds each text.
says() {
    local text
    for text; do [[ $said == *"$text"* ]] || fail "no '$text' in: $said"; done
}

says_nothing() { [ -z "$said" ] || fail "it said: $said"; }
never_says() { [[ $said != *"$1"* ]] || fail "'$1' is in: $said"; }
equal() { [ "$1" = "$2" ] || fail "'$1' is not '$2'"; }
absent() { [ ! -e "$1" ] || fail "$1 exists"; }
smaller() { [ "$(wc -c <"$1")" -lt "$(wc -c <"$2")" ] || fail "$1 is not smaller than $2"; }
no_temporary_files() { equal "$(find . -name '*fatbundle-*')" ""; }

# prints TEXT COMMAND...
prints() {
    status 0 "${@:2}"
    says "$1"
}

# finds CODE ARGUMENTS...: `verify` fails with that finding.
finds() {
    status 1 fatbundle verify "${@:2}"
    says "error[$1]"
}

# passes ARGUMENTS...: `verify` has nothing but notes.
passes() {
    status 0 fatbundle verify --strict "$@"
    never_says undecided
}

# targets FILE...: the target of each image, on one line.
targets() { fatbundle list --json "$@" | sed -n 's/^ *"target": "\(.*\)",$/\1/p' | xargs; }

# answers FILE GPUS: the answer for each GPU of the list, on one line.
answers() { fatbundle gpus --json "$1" --gpu "$2" | sed -n 's/^      "answer": "\(.*\)",$/\1/p' | xargs; }

# digests FILE...: the sorted digests of the images. file_digests gives the same for whole files.
digests() {
    fatbundle list --json --hash "$@" | sed -n 's/^ *"sha256": "\([0-9a-f]*\)".*/\1/p' | sort | grep . ||
        echo "none in $*"
}
file_digests() { sha256sum "$@" | cut -c1-64 | sort; }

# flip FILE OFFSET: inverts one byte.
flip() {
    local byte
    byte=$(od -An -tu1 -j"$2" -N1 "$1")
    printf '%b' "\\0$(printf %o $((byte ^ 255)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# offset_of TEXT FILE: where the text first occurs.
offset_of() { LC_ALL=C grep -abo -m1 -e "$1" "$2" | sed -n '1s/:.*//p'; }

# blocks DOCUMENT TAG: the lines of the document's fenced blocks with that tag. There must be some.
blocks() { sed -n '/^```'"$2"'$/,/^```$/{/^```/!p}' "$T/../$1" | grep ''; }

# follow_manual DOCUMENT TAG [FILE...]: runs the commands of those blocks in a new folder that has links to these files,
# and checks the output shown below each.
follow_manual() (
    text=$(blocks "$1" "$2")
    mapfile -t lines <<<"$text"
    cd "$(mktemp -d -p "$PWD")"
    ln -s "$T" "${@:3}" .
    for line in "${lines[@]}"; do
        case $line in
            '$ '*'# fails'*) crashes eval "${line#$ }" ;;
            '$ export '*) eval "${line#$ }" ;;
            '$ '*) status 0 eval "${line#$ }" ;;
            *)
                while read -r part; do
                    says "$part"
                done <<<"${line//.../$'\n'}"
                ;;
        esac
    done
)
