# Random modules, references and linker options: the program finds the kept images and its own data, also when stripped.
. "$TESTS/common/linked_files.sh"
for seed in {1..30}; do
    random_file $seed bfd
    thins 0
    survives strip
done
