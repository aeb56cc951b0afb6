/* CUDA modules as nvcc lays them out, for any x86-64 or AArch64 host. layout.inc lists them; modules.c reads them. */
#ifdef _WIN32
#define CONSTANT(name) .section name, "dr"
#define WRITABLE(name) .section name, "dw"
#define HIDDEN(symbol)
#define FATBINS .nv_fatb
#define WRAPPERS .nvFatBi
#define CONSTANTS .rdata
#else
#define CONSTANT(name) .section name, "a"
#define WRITABLE(name) .section name, "aw"
#define HIDDEN(symbol) .hidden symbol
#define FATBINS .nv_fatbin
#define WRAPPERS .nvFatBinSegment
#define CONSTANTS .rodata
.section .note.GNU-stack, "", %progbits
#endif

.macro label name
    .balign 8
    .globl \name
    HIDDEN(\name)
\name:
.endm

/* A real cubin, made longer by `size` bytes. */
.macro entry architecture, size
    .short 2, 0x101
    .long 64
    .quad 2f - 1f
    .long 0, 0
    .short 8, 1
    .long \architecture, 0, 0
    .quad 0x11, 0, 0
1:  .incbin "sm_\architecture\().cubin"
    .fill \size, 1, \architecture
    .balign 8
2:
.endm

/* A size of 0 leaves that image out. */
.macro fatbin name, size80, size90
    label \name
    .long 0xba55ed50, 0x100001
    .quad 4f - 3f
3:
    .if \size80
    entry 80, \size80
    .endif
    .if \size90
    entry 90, \size90
    .endif
4:
.endm

.macro module name, size80, size90
    CONSTANT(FATBINS)
    fatbin \name, \size80, \size90
    WRITABLE(WRAPPERS)
    .long 0x466243b1, 1
    .quad \name, 0
.endm

/* A pointer of the host's own, to a fatbin or into one. */
.macro pointer target
    WRITABLE(.table)
    .quad \target
.endm

/* A fatbin among the host's data, with data that must stay right behind it. */
.macro hidden name, size80, size90, writable=0
    .if \writable
    .data
    .else
    CONSTANT(CONSTANTS)
    .endif
    fatbin \name, \size80, \size90
    label behind_\name
    .ascii "intact!\0"
    pointer \name
    WRITABLE(.guards)
    .quad behind_\name
.endm

WRITABLE(WRAPPERS)
label wrappers
WRITABLE(.table)
label table
WRITABLE(.guards)
label guards
#include "layout.inc"
WRITABLE(WRAPPERS)
.quad 0, 0, 0
WRITABLE(.table)
.quad 0
WRITABLE(.guards)
.quad 0
