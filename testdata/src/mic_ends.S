/* What ofldbegin.o (BEGIN) and ofldend.o add to a MIC link: the first and last table rows,
   and with IMAGE the record of the device program. */
#ifdef BEGIN
#define MARK 0
#else
#define MARK -1
#endif
        .section .OffloadEntryTable.,"aw",@progbits
        .balign 16
        .quad MARK, 0
        .section .OffloadVarTable.,"aw",@progbits
        .balign 8
        .quad MARK, 0
#ifndef DEVICE
        .quad 0
#endif

#ifdef IMAGE
        .section .rodata
        .byte 0
        .globl __offload_target_image
        .hidden __offload_target_image
        .size __offload_target_image, 8
__offload_target_image:
        .quad 2f - 1f
        .asciz "mic_programMIC?mic_program"
1:      .incbin IMAGE
2:
#endif
        .section .note.GNU-stack,"",@progbits
