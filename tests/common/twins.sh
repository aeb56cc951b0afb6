# `alike SCRIPT` runs the script twice in copies of files/, with `tool` as $REAL and as $OURS. Both runs must succeed
# or both fail, print the same, and leave the same files. m runs its arguments as the lines of an MRI script.
REAL=${REAL:-ar} OURS=${OURS:-fatbundle ar}
m() { printf '%s\n' "$@" | tool -M; }
# GNU ar loops for ever on some scripts.
tool() { timeout 60 $program "$@"; }
alike() {
    local program side
    for side in real ours; do
        if [ $side = real ]; then program=$REAL; else program=$OURS; fi
        rm -rf twin $side
        cp -a files twin
        (cd twin && TZ=UTC eval "$1" > stdout 2> ../$side.errors || echo failed >> stdout)
        mv twin $side
    done
    diff -r real ours || fail "$1: $(cat real.errors ours.errors)"
    last=$(cat ours/stdout)
}
# works SCRIPT and fails SCRIPT also say which of the two it is.
works() {
    alike "$1"
    [[ $last != *failed ]] || fail "$1: $(cat ours.errors)"
}
fails() {
    alike "$1"
    [[ $last == *failed ]] || fail "$1 succeeded"
}
