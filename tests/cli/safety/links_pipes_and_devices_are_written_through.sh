# A link, pipe or device named as output is written through; a link in a folder of images is not.
pack() { fatbundle pack --image spir64=$T/images/add.spv --compress -o "$1"; }
pack plain
mkdir folder
ln -s folder/real link
pack link
cmp folder/real plain
chmod 600 folder/real
pack link
[ -L link ]
equal "$(stat -c %a folder/real)" 600
mkfifo pipe
pack pipe &
cmp pipe plain
wait $!
[ -p pipe ]
pack /dev/null
[ -c /dev/null ]
pack /dev/stdout > redirected
cmp redirected plain
status 2 pack folder
status 2 pack nowhere/out
fatbundle extract plain -o parts
name=$(echo parts/0-*)
echo mine > victim
ln -sf ../victim $name
status 2 fatbundle extract plain -o parts
fatbundle extract plain --force -o parts
equal "$(cat victim)" mine
