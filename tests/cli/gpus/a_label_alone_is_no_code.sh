# An entry that is labelled as a cubin or as PTX, and holds neither, does not pass. Nor does its module count as empty.
LC_ALL=C sed 's/\x7fELF/junk/g' $T/cuda/plain.fatbin > no-elf.fatbin
doubts undecoded no-elf.fatbin --runs-on a100
LC_ALL=C sed 's/\.version/ version/' $T/cuda/plain.fatbin > no-ptx.fatbin
doubts undecoded no-ptx.fatbin

fatbundle thin $T/cuda/plain.fatbin --keep sm_90 --force -o hopper.fatbin
LC_ALL=C sed 's/\x7fELF/junk/g' hopper.fatbin | cat $T/cuda/plain.fatbin - > both.fatbin
equal "$(answers both.fatbin a100)" partial
