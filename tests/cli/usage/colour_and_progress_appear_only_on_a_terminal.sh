# Colour and progress bars appear on a terminal and nowhere else, and NO_COLOR is obeyed.
export TERM=xterm
unset NO_COLOR CI
on_terminal() { script -qec "stty cols 80; $1" /dev/null; }
status 0 fatbundle list $T/sycl/good
never_says $'\e'
prints $'\e[1m' on_terminal "fatbundle list $T/sycl/good"
status 0 on_terminal "NO_COLOR=1 fatbundle list $T/sycl/good"
never_says $'\e'
truncate -s 8M big
mkfifo slow
{
    exec 3< slow
    sleep 2
    cat <&3 > /dev/null
} &
prints "of 8.00 MiB" on_terminal "fatbundle pack --image spir64=big -o slow"
