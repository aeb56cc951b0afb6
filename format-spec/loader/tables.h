/* The tables that `fatbundle split` writes. spec/companions.md describes them, and src/split/ has them in Rust. */
#ifndef TABLES_H
#define TABLES_H

#include <stdint.h>

enum {
    MOST_COMPANIONS = 64,
    /* Where a companion has its identity. */
    IDENTITY_OFFSET = 256,
    VERSION = 1,
};

/* "FBDEVICE" as a little-endian number. */
#define IDENTITY_MAGIC UINT64_C(0x4543495645444246)
/* "FBDEVEND", with which the loaded bytes of a companion end. */
#define TRAILER_MAGIC UINT64_C(0x444e455645444246)

/* The start of a host's index. The companions, modules, slots, pieces and texts follow, in that order. */
struct index {
    uint64_t magic;
    uint32_t version;
    uint32_t flags;
    uint64_t build[2];
    uint32_t companion_count;
    uint32_t module_count;
    uint32_t slot_count;
    uint32_t piece_count;
    uint32_t texts_size;
    uint32_t page_size;
    uint32_t host_name;
    uint32_t advice;
};

struct companion {
    /* The number of bytes that are loaded from the start of its file. */
    uint64_t size;
    uint32_t file_name;
    uint32_t gpus;
    uint32_t serves;
    uint32_t wheel;
    /* What a user should do once its file has been refused. */
    uint32_t remedy;
    uint32_t reserved;
};

enum container { CUDA_FATBIN = 1, HIP_BUNDLE = 2 };

struct module {
    uint32_t first_slot;
    uint32_t slot_count;
    uint32_t first_piece;
    uint32_t piece_count;
    uint16_t container;
    /* Whether each of its pieces starts a page. */
    uint16_t is_aligned;
    /* For a bundle, the target id of the host's entry. */
    uint32_t host_id;
};

/* Some images of one module, in one companion. Pieces with the same number are copies of each other. */
struct piece {
    uint32_t number;
    uint32_t companion;
    /* The offset of the module's whole container in that companion. */
    uint64_t container;
    uint64_t offset;
    uint64_t size;
    /* Its size with the padding that reaches to the end of a page. */
    uint64_t padded_size;
    /* It is used only beside one of these companions, unless there are none. */
    uint64_t needs;
    uint32_t image_count;
    /* For a bundle, the target id of its one image. */
    uint32_t id;
};

/* The start of what a companion says about itself. */
struct identity {
    uint64_t magic;
    uint32_t version;
    uint32_t number;
    uint64_t build[2];
};

/* The parts of an index. */
struct tables {
    const struct index *index;
    const struct companion *companions;
    const struct module *modules;
    /* The addresses of the wrappers' pointers, as the host was linked. */
    const uint64_t *slots;
    const struct piece *pieces;
    const char *texts;
};

#endif
