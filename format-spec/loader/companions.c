/* Finds the companions, and refuses those that are not the host's own, or not whole. */
#include <errno.h>
#include <limits.h>

#include "loader.h"

/* Linux follows no more links than this. */
enum { MOST_LINKS = 40 };

/* Puts `name` in place of the last part of `path`, or of all of it if `name` is absolute. */
static bool replace_name(char *path, const char *name, size_t length) {
    size_t kept = name[0] == '/' ? 0 : length_of(path);
    while (kept > 0 && path[kept - 1] != '/') kept--;
    if (kept + length >= PATH_MAX) return false;

    *copy_bytes(path + kept, name, length) = 0;
    return true;
}

static bool has_identity(const struct host *host, uint32_t number, const struct identity *identity) {
    const uint64_t *build = host->tables.index->build;
    return identity->version == VERSION && identity->number == number && identity->build[0] == build[0] &&
           identity->build[1] == build[1];
}

/* Returns why the file cannot be this companion, or null. */
static const char *fault_of(const struct host *host, uint32_t number, int file) {
    const char *cut_short = " is cut short, and was not loaded; ";
    Elf64_Ehdr header;
    struct identity identity;
    if (!read_at(file, 0, &header, sizeof header)) return cut_short;
    if (!read_at(file, IDENTITY_OFFSET, &identity, sizeof identity)) return cut_short;
    if (identity.magic != IDENTITY_MAGIC) return " is no companion, and was not loaded; ";
    if (!has_identity(host, number, &identity)) return " is of another build, and was not loaded; ";

    /* `strip` may change what follows the loaded bytes, so the file's own header says where it ends. */
    long size = size_of_file(file);
    uint64_t stated_size = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    uint64_t loaded_size = host->tables.companions[number].size;
    if (size < 0 || (uint64_t)size < stated_size || (uint64_t)size < loaded_size) return cut_short;

    /* A copy that was broken off may have its full length, and zeros at its end. */
    uint64_t magic;
    if (!read_at(file, loaded_size - sizeof magic, &magic, sizeof magic)) return cut_short;
    if (magic != TRAILER_MAGIC) return " is damaged, and was not loaded; ";
    return NULL;
}

/* Returns whether there is such a file beside `host_path`, usable or not. */
static bool try_beside(const struct host *host, const char *host_path, uint32_t number, struct installed *installed) {
    const char *name = host->tables.texts + host->tables.companions[number].file_name;
    char path[PATH_MAX];
    copy_bytes(path, host_path, length_of(host_path) + 1);
    if (!replace_name(path, name, length_of(name))) return false;

    int file = open_to_read(path);
    if (file == -ENOENT) return false;
    if (file < 0) {
        say(host, path, " cannot be opened, and was not loaded", "");
        return true;
    }

    const char *fault = fault_of(host, number, file);
    if (fault) {
        say(host, path, fault, host->tables.texts + host->tables.companions[number].remedy);
        close_file(file);
        return true;
    }
    installed->set |= UINT64_C(1) << number;
    installed->files[number] = file;
    installed->mappings[number] = NULL;
    return true;
}

/* Makes `path` that of the file to which it leads, if it is a symbolic link. */
static bool follow_link(char *path) {
    char target[PATH_MAX];
    long length = read_link(path, target, sizeof target);
    return length > 0 && replace_name(path, target, (size_t)length);
}

/* A host may be a link to the real file, and some installers make every file a link. So each name is tried in turn. */
void open_companions(const struct host *host, struct installed *installed) {
    installed->set = 0;
    char path[PATH_MAX];
    path[0] = 0;
    if (!replace_name(path, host->path, length_of(host->path))) return;

    uint64_t found = 0;
    for (int links = 0; links <= MOST_LINKS; links++) {
        for (uint32_t number = 0; number < host->tables.index->companion_count; number++) {
            uint64_t bit = UINT64_C(1) << number;
            if (!(found & bit) && try_beside(host, path, number, installed)) found |= bit;
        }
        if (!follow_link(path)) return;
    }
}

void close_companions(const struct installed *installed) {
    for (int number = 0; number < MOST_COMPANIONS; number++) {
        if (installed->set >> number & 1) close_file(installed->files[number]);
    }
}
