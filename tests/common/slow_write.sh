# `start` begins a long write to `out`, and returns once its temporary file exists.
set -m
echo old > out
truncate -s 30G big
start() {
    env --default-signal fatbundle pack --image spir64=big --compress -o out 2> errors &
    until [ -n "$(find . -name '.fatbundle-*')" ]; do
        sleep 0.01
    done
}
ends_with() {
    local actual=0
    wait $! || actual=$?
    equal "$actual $(cat out)" "$1 old"
}
