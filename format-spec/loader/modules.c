/*
 * Gives each module one container with all of its installed images.
 *
 * Where one companion has them all, that is the container in its file. Otherwise the pieces are mapped side by side
 * behind a new header, which is all that takes memory. Only the pieces of a small module are copied.
 */
#include "loader.h"

/* The magic, version 1, and a header of 16 bytes. */
#define FATBIN_START UINT64_C(0x00100001ba55ed50)
#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"

enum {
    FATBIN_HEADER_SIZE = 16,
    FATBIN_ALIGNMENT = 8,
    BUNDLE_HEADER_SIZE = sizeof BUNDLE_MAGIC - 1 + 8,
    BUNDLE_ROW_SIZE = 24,
    BUNDLE_ALIGNMENT = 4096,
};

/* One module, while its container is put together. */
struct join {
    const struct host *host;
    struct installed *installed;
    const struct module *module;
    const struct piece *pieces;
    /* Whether its pieces are mapped. Otherwise they are copied. */
    bool is_mapped;
};

static struct join join_for(const struct host *host, struct installed *installed, uint32_t position) {
    const struct module *module = &host->tables.modules[position];
    bool pages_suit = host->tables.index->page_size % host->page_size == 0;
    return (struct join){
        .host = host,
        .installed = installed,
        .module = module,
        .pieces = host->tables.pieces + module->first_piece,
        .is_mapped = module->is_aligned && pages_suit,
    };
}

static bool has_what_it_needs(const struct join *join, const struct piece *piece) {
    return !piece->needs || piece->needs & join->installed->set;
}

/* Returns the next usable piece that is no copy of `last`, or the first if that is null. */
static const struct piece *next_piece(const struct join *join, const struct piece *last) {
    const struct piece *end = join->pieces + join->module->piece_count;
    for (const struct piece *piece = last ? last + 1 : join->pieces; piece < end; piece++) {
        bool is_copy = last && piece->number == last->number;
        bool is_installed = join->installed->set >> piece->companion & 1;
        if (!is_copy && is_installed && has_what_it_needs(join, piece)) return piece;
    }
    return NULL;
}

/* Returns a piece of a companion that has all the usable pieces and no other, if there is one. */
static const struct piece *sole_holder(const struct join *join) {
    const struct piece *end = join->pieces + join->module->piece_count;
    uint64_t candidates = join->installed->set;
    for (const struct piece *piece = next_piece(join, NULL); piece; piece = next_piece(join, piece)) {
        uint64_t holders = 0;
        for (const struct piece *copy = piece; copy < end && copy->number == piece->number; copy++) {
            holders |= UINT64_C(1) << copy->companion;
        }
        candidates &= holders;
    }
    for (const struct piece *piece = join->pieces; piece < end; piece++) {
        if (!has_what_it_needs(join, piece)) candidates &= ~(UINT64_C(1) << piece->companion);
    }

    for (const struct piece *piece = join->pieces; piece < end; piece++) {
        if (candidates >> piece->companion & 1) return piece;
    }
    return NULL;
}

static bool needs_joining(const struct join *join) { return next_piece(join, NULL) && !sole_holder(join); }

static const char *text(const struct join *join, uint32_t offset) { return join->host->tables.texts + offset; }

static uint64_t header_size(const struct join *join) {
    if (join->module->container == CUDA_FATBIN) return FATBIN_HEADER_SIZE;

    uint64_t size = BUNDLE_HEADER_SIZE + BUNDLE_ROW_SIZE + length_of(text(join, join->module->host_id));
    for (const struct piece *piece = next_piece(join, NULL); piece; piece = next_piece(join, piece)) {
        size += BUNDLE_ROW_SIZE + length_of(text(join, piece->id));
    }
    return round_up(size, BUNDLE_ALIGNMENT);
}

/* Returns the number of which the address of each piece must be a multiple. */
static uint64_t alignment(const struct join *join) {
    if (join->is_mapped) return join->host->page_size;
    return join->module->container == CUDA_FATBIN ? FATBIN_ALIGNMENT : BUNDLE_ALIGNMENT;
}

/* Returns how far the next piece starts behind this one. The entries of a fatbin have no gaps between them. */
static uint64_t stride(const struct join *join, const struct piece *piece) {
    if (join->is_mapped) return piece->padded_size;
    return join->module->container == CUDA_FATBIN ? piece->size : round_up(piece->size, BUNDLE_ALIGNMENT);
}

/* Returns the offset of the first piece, where the room up to `used` is taken. The header comes right before it. */
static uint64_t first_offset(const struct join *join, uint64_t used) {
    return round_up(used + header_size(join), alignment(join));
}

static uint64_t end_offset(const struct join *join, uint64_t used) {
    uint64_t end = first_offset(join, used);
    for (const struct piece *piece = next_piece(join, NULL); piece; piece = next_piece(join, piece)) {
        end += stride(join, piece);
    }
    return end;
}

static char *put_word(char *place, uint64_t word) { return copy_bytes(place, &word, sizeof word); }

static char *put_row(char *place, uint64_t offset, uint64_t size, const char *id) {
    place = put_word(place, offset);
    place = put_word(place, size);
    place = put_word(place, length_of(id));
    return copy_bytes(place, id, length_of(id));
}

static void write_bundle_table(const struct join *join, char *bundle) {
    char *count_field = copy_bytes(bundle, BUNDLE_MAGIC, sizeof BUNDLE_MAGIC - 1);
    uint64_t offset = header_size(join);
    char *row = put_row(bundle + BUNDLE_HEADER_SIZE, offset, 0, text(join, join->module->host_id));
    uint64_t count = 1;
    for (const struct piece *piece = next_piece(join, NULL); piece; piece = next_piece(join, piece)) {
        row = put_row(row, offset, piece->size, text(join, piece->id));
        offset += stride(join, piece);
        count++;
    }
    put_word(count_field, count);
}

/* The fatbin ends before the padding of its last piece. */
static void write_fatbin_header(const struct join *join, char *fatbin) {
    uint64_t offset = 0;
    uint64_t size = 0;
    for (const struct piece *piece = next_piece(join, NULL); piece; piece = next_piece(join, piece)) {
        size = offset + piece->size;
        offset += stride(join, piece);
    }
    put_word(put_word(fatbin, FATBIN_START), size);
}

static bool put_piece(const struct join *join, const struct piece *piece, char *place) {
    int file = join->installed->files[piece->companion];
    if (!join->is_mapped) return read_at(file, piece->offset, place, piece->size);
    return piece->padded_size == 0 || map_file(place, piece->padded_size, file, piece->offset);
}

/* Returns the new container, whose first piece goes to `first`. */
static const char *put_together(const struct join *join, char *first) {
    char *place = first;
    for (const struct piece *piece = next_piece(join, NULL); piece; piece = next_piece(join, piece)) {
        if (!put_piece(join, piece, place)) return NULL;
        place += stride(join, piece);
    }

    char *container = first - header_size(join);
    if (join->module->container == CUDA_FATBIN) {
        write_fatbin_header(join, container);
    } else {
        write_bundle_table(join, container);
    }
    return container;
}

/* Returns the container around `piece` in its own companion. */
static const char *in_its_companion(const struct join *join, const struct piece *piece) {
    const char **mapping = &join->installed->mappings[piece->companion];
    if (!*mapping) {
        uint64_t size = join->host->tables.companions[piece->companion].size;
        *mapping = map_file(NULL, size, join->installed->files[piece->companion], 0);
    }
    return *mapping ? *mapping + piece->container : NULL;
}

static uint64_t room_for_joins(const struct host *host, struct installed *installed) {
    uint64_t used = 0;
    for (uint32_t position = 0; position < host->tables.index->module_count; position++) {
        struct join join = join_for(host, installed, position);
        if (needs_joining(&join)) used = end_offset(&join, used);
    }
    return used;
}

static bool place_each(const struct host *host, struct installed *installed, char *room, const char **containers) {
    uint64_t used = 0;
    for (uint32_t position = 0; position < host->tables.index->module_count; position++) {
        struct join join = join_for(host, installed, position);
        if (!next_piece(&join, NULL)) continue;

        const struct piece *holder = sole_holder(&join);
        if (holder) {
            containers[position] = in_its_companion(&join, holder);
        } else {
            containers[position] = put_together(&join, room + first_offset(&join, used));
            used = end_offset(&join, used);
        }
        if (!containers[position]) return false;
    }
    return true;
}

bool place_modules(const struct host *host, struct installed *installed, const char **containers) {
    uint64_t size = room_for_joins(host, installed);
    if (size == 0) return place_each(host, installed, NULL, containers);

    char *room = map_zeros(size);
    if (!room) return false;
    if (place_each(host, installed, room, containers)) return true;

    /* The process may have run out of mappings, and needs these back. */
    unmap(room, size);
    return false;
}
