/* What the parts of the loader share. */
#ifndef LOADER_H
#define LOADER_H

#include <link.h>

#include "system.h"
#include "tables.h"

/* The code has no relocations, so every name must be reached relative to the code itself. */
#pragma GCC visibility push(hidden)

/* The host, as it lies in memory. */
struct host {
    struct tables tables;
    /* What is added to an address that the host was linked with. */
    uintptr_t bias;
    const char *path;
    const Elf64_Phdr *segments;
    size_t segment_count;
    uint64_t page_size;
};

/* The companions that are installed and belong to the host. */
struct installed {
    /* One bit for each of them. */
    uint64_t set;
    int files[MOST_COMPANIONS];
    /* All of each file, once a module has needed it so. */
    const char *mappings[MOST_COMPANIONS];
};

/* Writes one line to standard error: the host's name, and the three texts. */
void say(const struct host *host, const char *first, const char *second, const char *third);

/* Opens the companions that lie beside the host. Any that is there but cannot be used gets a message. */
void open_companions(const struct host *host, struct installed *installed);

void close_companions(const struct installed *installed);

/* Gives each module the address of a container with all its installed images, or null where it has none. */
bool place_modules(const struct host *host, struct installed *installed, const char **containers);

/* Points the wrappers of all modules at these containers, or none of them. */
bool point_wrappers(const struct host *host, const char *const *containers);

#pragma GCC visibility pop

#endif
