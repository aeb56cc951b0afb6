# An entry that is labelled as a cubin or as PTX, and holds neither, does not pass. Nor does its module count as empty.
LC_ALL=C sed 's/\x7fELF/junk/g' $T/cuda/plain.fatbin > no-elf.fatbin
finds damaged no-elf.fatbin --runs-on a100
LC_ALL=C sed 's/\.version/ version/' $T/cuda/plain.fatbin > no-ptx.fatbin
doubts undecoded no-ptx.fatbin

fatbundle thin $T/cuda/plain.fatbin --keep sm_90 --force -o hopper.fatbin
LC_ALL=C sed 's/\x7fELF/junk/g' hopper.fatbin | cat $T/cuda/plain.fatbin - > both.fatbin
equal "$(answers both.fatbin a100)" partial

# A cubin of no known class or processor is damaged, as is a frame of another size. No baseline accepts them.
# garble FILE BYTES OFFSET BYTE: changes the byte at OFFSET from the first place that has BYTES.
garble() {
    cp $1 garbled.fatbin
    chmod u+w garbled.fatbin
    start=$(LC_ALL=C grep -obUaPm1 $2 $1 | LC_ALL=C sed -n '1s/:.*//p')
    printf %b $4 | dd of=garbled.fatbin bs=1 seek=$((start + $3)) conv=notrunc status=none
    finds damaged garbled.fatbin
    status 1 fatbundle verify garbled.fatbin --baseline known.toml --update-baseline
}
garble $T/cuda/plain.fatbin '\x7fELF' 4 '\x00'
garble $T/cuda/plain.fatbin '\x7fELF' 18 '\xbf'
garble $T/cuda/zstd.fatbin '\x28\xb5\x2f\xfd' 4 '\xe0'
