/* Stands for a driver: follows the pointers of modules.S in the running program, and prints what it finds. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct fatbin { uint32_t magic, version; uint64_t size; };
struct entry { uint32_t kind, header_size; uint64_t size; uint32_t before[3], architecture; };
struct wrapper { uint64_t magic; const struct fatbin *fatbin; void *unused; };

#ifndef _WIN32
#pragma GCC visibility push(hidden)
#endif
extern const struct wrapper wrappers[];
extern const struct fatbin *const table[];
extern const char *const guards[];
#ifdef BY_INSTRUCTION
extern const struct fatbin BY_INSTRUCTION;
#endif
#ifndef _WIN32
#pragma GCC visibility pop
#endif

static void print(const char *name, const struct fatbin *fatbin) {
    const unsigned char *at = (const unsigned char *)(fatbin + 1), *end = at + fatbin->size;
    if (fatbin->magic != 0xba55ed50) printf("%s is no fatbin\n", name);
    while (at < end) {
        const struct entry *entry = (const struct entry *)at;
        uint32_t sum = 0;
        at += entry->header_size;
        for (uint64_t i = 0; i < entry->size; i++) sum = sum * 31 + *at++;
        printf("%s sm_%u %u\n", name, (unsigned)entry->architecture, (unsigned)sum);
    }
}

int report(void) {
    static volatile char zeros[10000];
    char name[32];
    for (int i = 0; wrappers[i].magic; i++) {
        sprintf(name, "module%d", i);
        print(name, wrappers[i].fatbin);
    }
    for (int i = 0; table[i]; i++) {
        sprintf(name, "pointer%d", i);
        print(name, table[i]);
    }
    for (int i = 0; guards[i]; i++) {
        /* The host may still read all of the room that a hidden fatbin had. */
        for (const volatile char *at = guards[i] - 4000; at < guards[i]; at++) (void)*at;
        printf("guard%d %s\n", i, guards[i]);
    }
#ifdef BY_INSTRUCTION
    print("instruction", &BY_INSTRUCTION);
#endif
    for (unsigned i = 0; i < sizeof zeros; i++)
        if (zeros[i]++) return 1;
    return 0;
}
