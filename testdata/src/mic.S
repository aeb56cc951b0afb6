/* One half of a MIC offload object, laid out as icc 15 lays it out.
   NAME names the offloaded function and BUILD stands for the suffix that changes at every compile.
   DEVICE selects the K1OM half. DEFINES adds a symbol to a half, and CALLS makes it need one. */
#define JOIN_(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_(a, b, c)
#define TEXT_(x) #x
#define TEXT(x) TEXT_(x)
#define ENTRY JOIN(__offload_entry_demo_c_7, NAME, BUILD)
#define ROW TEXT(JOIN(ENTRY, _, $entry))

        .text
        .globl NAME
        .type NAME, @function
NAME:   leal (%rdi,%rdi,2), %eax
        ret
#ifdef DEVICE
        .type ENTRY, @function
ENTRY:  jmp NAME@PLT
#else
        jmp __offload_target_acquire@PLT
#endif
#ifdef CALLS
        jmp CALLS@PLT
#endif
#ifdef DEFINES
        .globl DEFINES
        .type DEFINES, @function
DEFINES: ret
#endif

        .section .rodata
        .long 0
.Lentry: .asciz TEXT(ENTRY)
.Lvariable: .asciz TEXT(JOIN(NAME, _, count))

        .data
.Lcount: .long 0

        .section .OffloadEntryTable.,"awG",@progbits,ROW,comdat
        .balign 16
ROW:
#ifdef DEVICE
        .quad .Lentry, ENTRY
#else
        .quad .Lentry, .Lentry
#endif

        .section .OffloadVarTable.,"aw",@progbits
        .balign 8
        .quad .Lvariable, .Lcount
#ifndef DEVICE
        .quad 4
#endif

        .section .note.GNU-stack,"",@progbits
