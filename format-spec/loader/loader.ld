/* One block that runs at any address: room for the parameters, the entry point, the other code and the constants. */
ENTRY(start)
SECTIONS {
    .loader 0 : {
        parameters = .;
        QUAD(0) QUAD(0) QUAD(0) QUAD(0)
        KEEP(*(.start))
        *(.text .text.* .rodata .rodata.*)
    }
    .forbidden : { *(.data .data.* .bss .bss.* .got .rela.*) }
    /DISCARD/ : { *(.comment .note.* .eh_frame) }
}
ASSERT(start == 32, "the entry point must follow the parameters")
ASSERT(SIZEOF(.forbidden) == 0, "the loader may have no variable and no relocation")
