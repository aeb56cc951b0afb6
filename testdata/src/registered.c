/*
 * usage: registered LIBRARY
 * Loads the library, follows each of its CUDA and HIP wrappers as a runtime does, and writes what it finds there to
 * standard output: fatbins without their entries for sm_999, which no driver takes, and bundles as they are.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct fatbin { uint32_t magic, version; uint64_t size; };
struct entry { uint32_t kind, header_size; uint64_t size; uint32_t before[3], architecture; };
struct wrapper { uint32_t magic, version; const char *container; void *unused; };

static uint64_t word(const char *place) {
    uint64_t value;
    memcpy(&value, place, sizeof value);
    return value;
}

/* Returns the size of the entries that count, and writes them if asked to. */
static uint64_t entries(const struct fatbin *fatbin, int writes) {
    const char *at = (const char *)(fatbin + 1), *end = at + fatbin->size;
    uint64_t total = 0;
    while (at < end) {
        const struct entry *entry = (const struct entry *)at;
        uint64_t size = entry->header_size + entry->size;
        if (entry->header_size < 64 || size > (uint64_t)(end - at)) _exit(3);
        if (entry->architecture != 999) {
            total += size;
            if (writes) fwrite(at, 1, size, stdout);
        }
        at += size;
    }
    return total;
}

static void write_fatbin(const struct fatbin *fatbin) {
    struct fatbin header = {fatbin->magic, fatbin->version, entries(fatbin, 0)};
    fwrite(&header, 1, sizeof header, stdout);
    entries(fatbin, 1);
}

static void write_bundle(const char *bundle) {
    uint64_t size = 0;
    if (!memcmp(bundle, "CCOB", 4)) {
        size = bundle[4] == 2 ? (uint32_t)word(bundle + 8) : word(bundle + 8);
    } else {
        const char *row = bundle + 32;
        for (uint64_t i = 0; i < word(bundle + 24); i++, row += 24 + word(row + 16))
            if (word(row) + word(row + 8) > size) size = word(row) + word(row + 8);
    }
    fwrite(bundle, 1, size, stdout);
}

int main(int count, char **arguments) {
    struct link_map *library = count == 2 ? dlopen(arguments[1], RTLD_LAZY) : NULL;
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 2;

    int file = open(arguments[1], O_RDONLY);
    const char *bytes = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(bytes + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        if (!strstr(bytes + sections[header->e_shstrndx].sh_offset + sections[i].sh_name, "FatBinSegment")) continue;
        const struct wrapper *wrappers = (const struct wrapper *)(library->l_addr + sections[i].sh_addr);
        for (size_t j = 0; j < sections[i].sh_size / sizeof *wrappers; j++) {
            if (wrappers[j].magic == 0x466243b1) write_fatbin((const struct fatbin *)wrappers[j].container);
            if (wrappers[j].magic == 0x48495046) write_bundle(wrappers[j].container);
        }
    }
    return fflush(stdout) != 0;
}
