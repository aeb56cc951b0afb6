/*
 * usage: loader_cost HOST
 * Runs the loader of a split library, and nothing else of it. Prints the milliseconds that this took, those on
 * the CPU, and the KiB of private memory. The library's own start-up takes a hundred times as long, and would hide them.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { ENTRY = 32 };

static struct dl_phdr_info host;

static int visit_host(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    return visit(&host, sizeof host, data);
}

static void do_nothing(void) {}

static long private_kib(void) {
    char line[256];
    long kib = 0, total = 0;
    FILE *maps = fopen("/proc/self/smaps", "r");
    while (maps && fgets(line, sizeof line, maps))
        if (sscanf(line, "Anonymous: %ld", &kib) == 1) total += kib;
    if (maps) fclose(maps);
    return total;
}

static double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Maps the segments as the dynamic linker does, and applies no relocation. */
static char *map_segments(int file) {
    size_t page = getpagesize(), end = 0;
    for (int i = 0; i < host.dlpi_phnum; i++)
        if (host.dlpi_phdr[i].p_type == PT_LOAD) end = host.dlpi_phdr[i].p_vaddr + host.dlpi_phdr[i].p_memsz;
    char *base = mmap(NULL, end, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (int i = 0; i < host.dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &host.dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !segment->p_filesz) continue;
        size_t slack = segment->p_vaddr % page;
        int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0);
        if (segment->p_flags & PF_X) protection |= PROT_EXEC;
        if (mmap(base + segment->p_vaddr - slack, segment->p_filesz + slack, protection, MAP_PRIVATE | MAP_FIXED, file,
                 segment->p_offset - slack) == MAP_FAILED)
            exit(2);
    }
    return base;
}

static size_t address_of(const char *bytes, const char *name) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(bytes + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++)
        if (!strcmp(bytes + sections[header->e_shstrndx].sh_offset + sections[i].sh_name, name))
            return sections[i].sh_addr;
    exit(2);
}

int main(int count, char **arguments) {
    int file = count == 2 ? open(arguments[1], O_RDONLY) : -1;
    if (file < 0) return 2;
    const char *bytes = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    host.dlpi_name = arguments[1];
    host.dlpi_phdr = (const Elf64_Phdr *)(bytes + header->e_phoff);
    host.dlpi_phnum = header->e_phnum;
    char *base = map_segments(file);
    host.dlpi_addr = (size_t)base;

    void *imports[] = {do_nothing, visit_host, getpagesize};
    memcpy(base + address_of(bytes, ".companions.got"), imports, sizeof imports);
    void (*loader)(void) = (void (*)(void))(base + address_of(bytes, ".companions.text") + ENTRY);

    long kib = private_kib();
    double start = milliseconds(CLOCK_MONOTONIC), start_on_cpu = milliseconds(CLOCK_THREAD_CPUTIME_ID);
    loader();
    double on_cpu = milliseconds(CLOCK_THREAD_CPUTIME_ID) - start_on_cpu;
    double took = milliseconds(CLOCK_MONOTONIC) - start;
    printf("%.3f %.3f %ld\n", took, on_cpu, private_kib() - kib);
    return 0;
}
