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

# equal ACTUAL EXPECTED: two empty values are refused, as two commands that both failed would give them.
equal() {
    [ $# = 2 ] || fail "equal takes two values, not $#: $*"
    [[ $1$2 == *[![:space:]]* ]] || fail "both values are empty; is_empty checks for that"
    [ "$1" = "$2" ] || fail "'$1' is not '$2'"
}

# is_empty COMMAND...: the command succeeds, and prints nothing.
is_empty() {
    status 0 "$@"
    says_nothing
}

absent() { [ ! -e "$1" ] || fail "$1 exists"; }
smaller() { [ "$(wc -c <"$1")" -lt "$(wc -c <"$2")" ] || fail "$1 is not smaller than $2"; }
no_temporary_files() { is_empty find . -name '*fatbundle-*'; }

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

# doubts CODE ARGUMENTS...: `verify` fails, as that check is undecided.
doubts() {
    status 1 fatbundle verify "${@:2}"
    says "undecided[$1]" "not fully checked"
}

# passes ARGUMENTS...: `verify` has nothing but notes.
passes() {
    status 0 fatbundle verify --strict "$@"
    never_says undecided
}

# targets FILE...: the target of each image, on one line.
targets() { fatbundle list --json "$@" | json '[.files[].images[].target] | join(" ")'; }

# answers FILE GPUS: the answer for each GPU of the list, on one line.
answers() { fatbundle gpus --json "$1" --gpu "$2" | json '[.gpus[].answer] | join(" ")'; }

# digests FILE...: the sorted digests of the images. file_digests gives the same for whole files.
digests() { fatbundle list --json --hash "$@" | json '[.files[].images[].sha256 | strings] | sort[]'; }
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

# follow_manual DOCUMENT TAG [FILE...]: follows the transcripts in those blocks, in a new folder that has links to these
# files.
follow_manual() (
    text=$(blocks "$1" "$2")
    cd "$(mktemp -d -p "$PWD")"
    ln -s "$T" "${@:3}" .
    follow_transcript "$text"
)

# follow_transcript TEXT: runs each line that starts with `$ `, and checks the output shown below it. `...` stands for
# any text.
follow_transcript() {
    local lines line part
    mapfile -t lines <<<"$1"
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
}
