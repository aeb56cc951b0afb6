/* Writes the pointers in the host's wrappers, also where those are read-only by now. */
#include "loader.h"

static uintptr_t page_of(const struct host *host, uintptr_t address) { return address - address % host->page_size; }

/* Returns how the dynamic linker has left the page with this address. */
static int protection_at(const struct host *host, uintptr_t address) {
    int protection = PROT_READ;
    for (size_t i = 0; i < host->segment_count; i++) {
        const Elf64_Phdr *segment = &host->segments[i];
        uintptr_t start = host->bias + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;

        /* The last page of such a segment stays writable, unless the segment fills it. */
        if (segment->p_type == PT_GNU_RELRO && page_of(host, start) <= address && address < page_of(host, end)) {
            return PROT_READ;
        }
        if (segment->p_type == PT_LOAD && start <= address && address < end) {
            if (segment->p_flags & PF_W) protection |= PROT_WRITE;
            if (segment->p_flags & PF_X) protection |= PROT_EXEC;
        }
    }
    return protection;
}

/* Lifts the protection of the read-only pages that hold wrappers, or puts it back. */
static bool set_writable(const struct host *host, bool is_writable) {
    bool is_done = true;
    uintptr_t last_page = 0;
    for (uint32_t i = 0; i < host->tables.index->slot_count; i++) {
        uintptr_t slot = host->bias + host->tables.slots[i];
        if (page_of(host, slot) == last_page) continue;
        last_page = page_of(host, slot);

        int protection = protection_at(host, slot);
        if (protection & PROT_WRITE) continue;
        if (!protect(last_page, host->page_size, is_writable ? PROT_READ | PROT_WRITE : protection)) is_done = false;
    }
    return is_done;
}

static void write_pointers(const struct host *host, const char *const *containers) {
    for (uint32_t position = 0; position < host->tables.index->module_count; position++) {
        if (!containers[position]) continue;

        const struct module *module = &host->tables.modules[position];
        for (uint32_t i = 0; i < module->slot_count; i++) {
            *(const char **)(host->bias + host->tables.slots[module->first_slot + i]) = containers[position];
        }
    }
}

bool point_wrappers(const struct host *host, const char *const *containers) {
    bool is_writable = set_writable(host, true);
    if (is_writable) write_pointers(host, containers);
    set_writable(host, false);
    return is_writable;
}
