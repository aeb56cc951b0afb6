/*
 * The loader, which `fatbundle split` puts into a host in place of its first initializer. Before the host registers
 * any module, it points the module's wrapper at the device code in the companions that are installed.
 *
 * It is one block of code without relocations or variables. `cargo xtask loader` builds it.
 */
#include "loader.h"

enum { LONGEST_LINE = 8192 };

typedef void initializer(int count, char **arguments, char **environment);

/* The words that the dynamic linker fills in. */
struct imports {
    /* This is null where the host had none. */
    initializer *old_initializer;
    int (*dl_iterate_phdr)(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data);
    int (*getpagesize)(void);
};

/* The addresses that the host was linked with. `split` writes them over the first bytes of the loader. */
struct parameters {
    uint64_t own_address;
    uint64_t imports;
    uint64_t index;
};

extern const struct parameters parameters __attribute__((visibility("hidden")));

/* A file's name may hold anything, so control characters are replaced. The line's last byte stays free. */
static size_t append(char *line, size_t length, const char *text) {
    for (; *text && length < LONGEST_LINE - 1; text++) {
        bool is_control = (unsigned char)*text < ' ' || *text == 0x7f;
        line[length++] = is_control ? '?' : *text;
    }
    return length;
}

void say(const struct host *host, const char *first, const char *second, const char *third) {
    char line[LONGEST_LINE];
    size_t length = append(line, 0, host->tables.texts + host->tables.index->host_name);
    length = append(line, length, ": ");
    length = append(line, length, first);
    length = append(line, length, second);
    length = append(line, length, third);
    line[length++] = '\n';
    write_error(line, length);
}

static void find_tables(struct tables *tables, const struct index *index) {
    tables->index = index;
    tables->companions = (const struct companion *)(index + 1);
    tables->modules = (const struct module *)(tables->companions + index->companion_count);
    tables->slots = (const uint64_t *)(tables->modules + index->module_count);
    tables->pieces = (const struct piece *)(tables->slots + index->slot_count);
    tables->texts = (const char *)(tables->pieces + index->piece_count);
}

/* Ends the search at the loaded file that holds this code. */
static int note_if_host(struct dl_phdr_info *file, size_t size, void *data) {
    (void)size;
    struct host *host = data;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &file->dlpi_phdr[i];
        uintptr_t distance = (uintptr_t)&parameters - (file->dlpi_addr + segment->p_vaddr);
        if (segment->p_type != PT_LOAD || distance >= segment->p_memsz) continue;

        bool is_program = !file->dlpi_name || !file->dlpi_name[0];
        host->path = is_program ? "/proc/self/exe" : file->dlpi_name;
        host->segments = file->dlpi_phdr;
        host->segment_count = file->dlpi_phnum;
        return 1;
    }
    return 0;
}

/* A GPU must never get only some of its modules, so no wrapper changes before all have their containers. */
static bool load_modules(const struct host *host, struct installed *installed) {
    uint64_t size = host->tables.index->module_count * sizeof(char *);
    const char **containers = (const char **)map_zeros(size);
    if (!containers) return false;

    bool is_done = place_modules(host, installed, containers) && point_wrappers(host, containers);
    unmap(containers, size);
    return is_done;
}

/* The companion with all other code may only add to the others, and serve no GPU by itself. */
static bool has_one_for_a_gpu(const struct host *host, const struct installed *installed) {
    for (uint32_t number = 0; number < host->tables.index->companion_count; number++) {
        const struct companion *companion = &host->tables.companions[number];
        bool is_for_a_gpu = host->tables.texts[companion->gpus] || host->tables.texts[companion->serves];
        if (is_for_a_gpu && installed->set >> number & 1) return true;
    }
    return false;
}

static void load(const struct host *host) {
    struct installed installed;
    open_companions(host, &installed);
    if (!has_one_for_a_gpu(host, &installed)) say(host, host->tables.texts + host->tables.index->advice, "", "");
    if (installed.set && !load_modules(host, &installed)) {
        say(host, "its GPU code was not loaded: the system refused to map it", "", "");
    }
    close_companions(&installed);
}

__attribute__((section(".start"), used)) void start(int count, char **arguments, char **environment) {
    struct host host;
    host.bias = (uintptr_t)&parameters - parameters.own_address;
    const struct imports *imports = (const struct imports *)(host.bias + parameters.imports);
    find_tables(&host.tables, (const struct index *)(host.bias + parameters.index));
    host.page_size = (uint64_t)imports->getpagesize();

    if (imports->dl_iterate_phdr(note_if_host, &host)) {
        load(&host);
    } else {
        say(&host, "its GPU code was not loaded: the dynamic linker does not list the file", "", "");
    }
    if (imports->old_initializer) imports->old_initializer(count, arguments, environment);
}
