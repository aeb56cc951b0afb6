# `diff` never calls two files the same where it cannot read a part, and says whether that part's bytes differ.
foreign() { printf '\xcf\xfa\xed\xfe\x07\x00\x00\x01%0100d' $1 > $2; }
for version in 1 2; do
    mkdir $version
    foreign $version mac.o
    ar rcS $version/lib.a $T/cuda/cuda.o mac.o
done
cp -r 1 same
status 1 fatbundle diff 1/lib.a same/lib.a
says "shows no change, but 2 parts could not be read" "not read: "
for options in '' --kernels '--target sm_80' '--kernel shift' '--format markdown' '--format github'; do
    for pair in '1/lib.a 2/lib.a' '1 2'; do
        status 1 fatbundle diff $pair $options
        says "may differ" "a part that was not read differs"
        never_says same
    done
done
status 1 fatbundle diff 1 2 --json
equal "$(json '"\(.same) \(.unread_differs) \(.files[0].unread_differs)"' <<< "${said-}")" "false true true"

# The same holds for a whole file that only one side has, or that is damaged.
foreign 3 same/libmac.dylib
status 1 fatbundle diff 1 same
says libmac.dylib
head -c 3000 $T/cuda/cuda.o > same/lib.a
rm same/libmac.dylib
status 2 fatbundle diff 1 same
never_says "the same"

# An image in a form that is not decoded may hold the kernel that is asked for.
echo one > one
echo two > two
fatbundle pack --image spir64=one -o one.bundle
fatbundle pack --image spir64=two -o two.bundle
status 1 fatbundle diff one.bundle two.bundle --kernel any
says "in a form whose kernels are not read"
