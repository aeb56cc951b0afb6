//! What the coprocessor's own libraries supply: C, C++ and Fortran, OpenMP, MPI, MKL, and Intel's
//! runtimes.

use fatbundle_format::Name;

/// The names of the symbols in those libraries start so.
const PREFIXES: &str = "\
    __ _IO_ _intel_ _Unwind_ _GLOBAL_ _Offload_ _mm_ _ITM_ _Jv_ _ZSt _ZNSt _ZNKSt _ZNSs _ZNKSs \
    _ZNSo _ZNSi _ZNSa _ZNSd _ZTVSt _ZTVN10__cxxabiv1 _ZTISt _ZTTSt _ZN9__gnu_cxx _Znw _Zna _Zdl \
    _Zda _ZN3tbb pthread_ sem_ sched_ posix_ clock_ omp_ kmp_ GOMP_ for_ f90_ d_int mkl_ MKL_ \
    cblas_ LAPACKE_ Dfti vsl vml MPI_ PMPI_ mpi_ COI myo scif_";

/// The functions and variables of the C library that have no such prefix.
const C_LIBRARY: &str = "\
    abort abs access aligned_alloc atexit atof atoi atol atoll bcopy bsearch bzero calloc chdir \
    clearerr clock close ctime difftime div dlclose dlerror dlopen dlsym dprintf drand48 dup \
    dup2 environ exit _exit fclose fcntl fdopen feof ferror fflush fgetc fgets fileno fopen \
    fopen64 fork fprintf fputc fputs fread free freopen fscanf fseek fstat fsync ftell ftruncate \
    fwrite getc getchar getcwd getenv gethostname getline getpagesize getpid getrlimit getrusage \
    gettimeofday gmtime ioctl isalnum isalpha isdigit islower isprint isspace isupper kill labs \
    llabs localtime longjmp lrand48 lseek lseek64 madvise malloc memalign memchr memcmp memcpy \
    memmove memset mkdir mktime mmap mprotect munmap nanosleep open open64 perror pipe pread \
    printf putc putchar putenv puts pwrite qsort raise rand rand_r random read realloc remove \
    rename rewind scanf setenv setjmp _setjmp setvbuf sigaction signal sleep snprintf sprintf \
    srand srand48 srandom sscanf stat stderr stdin stdout strcasecmp strcat strchr strcmp strcpy \
    strcspn strdup strerror strftime strlen strncasecmp strncat strncmp strncpy strndup strnlen \
    strpbrk strrchr strspn strstr strtod strtof strtok strtok_r strtol strtoll strtoul strtoull \
    syscall sysconf system time times tolower toupper ungetc unlink usleep valloc vfprintf \
    vprintf vsnprintf vsprintf write";

/// The mathematical functions. Each also exists with `f` and `l` behind it, and with `c` before it.
const MATHEMATICS: &str = "\
    abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 \
    exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb invsqrt isinf isnan ldexp \
    lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter \
    pow remainder rint round scalbn sin sincos sinh sqrt tan tanh tgamma trunc";

/// The names of the libraries themselves start so.
const LIBRARIES: &str = "\
    libc. libm. libdl. librt. libpthread. libgcc_s. libstdc++. ld-linux libimf. libsvml. \
    libirng. libintlc. libiomp5. liboffload. libioffload libcilkrts. libcoi_device. libmyo- \
    libifcore libifport.";

/// Returns whether a library that every coprocessor has defines `symbol`.
pub(super) fn is_supplied(symbol: &Name) -> bool {
    let symbol = symbol.text();
    // A version may follow the name.
    let name = symbol.split('@').next().unwrap_or_default();
    let is_mangled_runtime = name.starts_with("_Z") && name.contains("__offload_myo");
    has_known_prefix(name)
        || is_mangled_runtime
        || is_among(C_LIBRARY, name)
        || is_mathematical(name)
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

fn has_known_prefix(name: &str) -> bool {
    // GNU Fortran's module symbols start with two underscores too.
    !name.contains("_MOD_") && PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
}

fn is_mathematical(name: &str) -> bool {
    is_mathematical_in_double(name)
        || name
            .strip_suffix(['f', 'l'])
            .is_some_and(is_mathematical_in_double)
}

fn is_mathematical_in_double(name: &str) -> bool {
    let real = name.strip_prefix('c').unwrap_or(name);
    is_among(MATHEMATICS, name) || is_among(MATHEMATICS, real)
}

/// Returns whether every coprocessor has `library`.
pub(super) fn is_runtime_library(library: &Name) -> bool {
    let mut prefixes = LIBRARIES.split(' ');
    prefixes.any(|prefix| library.starts_with(prefix.as_bytes()))
}
