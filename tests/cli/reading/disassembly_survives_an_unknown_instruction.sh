# An unknown SPIR-V instruction is printed as words, and disassembly goes on.
{
    cat $T/images/add.spv
    printf '\xf0\xff\x02\x00\x01\x00\x00\x00\x00\x00\x01\x00'
} > new.spv
fatbundle extract new.spv --disassemble -o parts
prints 'OpEntryPoint Kernel' cat parts/*.spvasm
says '"add_one"' OpIAdd '!0x0002fff0 !0x00000001' OpNop
