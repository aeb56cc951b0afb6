/* The system calls and the few functions of libc that the loader needs. A failed call returns -errno. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#endif
}

/* Opening a named pipe would wait for ever without O_NONBLOCK. */
static inline int open_to_read(const char *path) {
    return (int)system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0, 0, 0);
}

static inline void close_file(int file) { system_call(SYS_close, file, 0, 0, 0, 0, 0); }

static inline long size_of_file(int file) { return system_call(SYS_lseek, file, 0, SEEK_END, 0, 0, 0); }

static inline long read_link(const char *path, char *target, size_t room) {
    return system_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)target, (long)room, 0, 0);
}

static inline bool read_at(int file, uint64_t offset, void *buffer, uint64_t size) {
    for (uint64_t done = 0; done < size;) {
        long place = (long)buffer + (long)done;
        long count = system_call(SYS_pread64, file, place, (long)(size - done), (long)(offset + done), 0, 0);
        if (count <= 0) return false;
        done += (uint64_t)count;
    }
    return true;
}

static inline void write_error(const char *text, size_t size) {
    system_call(SYS_write, STDERR_FILENO, (long)text, (long)size, 0, 0, 0);
}

static inline char *map(char *place, uint64_t size, int protection, int flags, int file, uint64_t offset) {
    long address = system_call(SYS_mmap, (long)place, (long)size, protection, flags, file, (long)offset);
    return address < 0 ? NULL : (char *)address;
}

/* Returns a part of a file at `place`, or anywhere if that is null. */
static inline char *map_file(char *place, uint64_t size, int file, uint64_t offset) {
    return map(place, size, PROT_READ, place ? MAP_PRIVATE | MAP_FIXED : MAP_PRIVATE, file, offset);
}

/* Returns zeros, of which only the pages that are written take memory. */
static inline char *map_zeros(uint64_t size) {
    char *zeros = map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zeros) system_call(SYS_madvise, (long)zeros, (long)size, MADV_NOHUGEPAGE, 0, 0, 0);
    return zeros;
}

static inline void unmap(const void *start, uint64_t size) {
    system_call(SYS_munmap, (long)start, (long)size, 0, 0, 0, 0);
}

static inline bool protect(uintptr_t start, uint64_t size, int protection) {
    return system_call(SYS_mprotect, (long)start, (long)size, protection, 0, 0, 0) == 0;
}

static inline size_t length_of(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

/* Returns the end of the copy. */
static inline char *copy_bytes(char *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) to[i] = ((const char *)from)[i];
    return to + size;
}

static inline uint64_t round_up(uint64_t number, uint64_t step) { return (number + step - 1) / step * step; }

#endif
