/* Preloaded into the server by test_failed_allocations.py, which steers it through the file that
 * FAIL_ALLOCATIONS names. It covers the libraries' allocations as well as Tern's. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    _Atomic int64_t asked; /* Allocations so far. */
    /* Those with numbers from `first` to before `end` fail. */
    _Atomic int64_t first;
    _Atomic int64_t end;
    _Atomic int64_t held; /* Blocks and mappings. */
} controls;

static controls before_start;
static controls *shared = &before_start;

/* Declares `next`, the function that this one stands in front of. */
#define FIND_NEXT(name)                                                                            \
    static __typeof__(name) *next;                                                                 \
    if (!next)                                                                                     \
    next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("FAIL_ALLOCATIONS");
    const int fd = path ? open(path, O_RDWR) : -1;
    void *mapped = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    shared = mapped;
}

static bool must_fail(void)
{
    const int64_t number = shared->asked++;

    if (number < shared->first || number >= shared->end)
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *memory)
{
    shared->held += memory != NULL;
    return memory;
}

void *malloc(size_t bytes)
{
    FIND_NEXT(malloc);
    return must_fail() ? NULL : counted(next(bytes));
}

void *calloc(size_t count, size_t size)
{
    FIND_NEXT(calloc);
    return must_fail() ? NULL : counted(next(count, size));
}

void *realloc(void *memory, size_t bytes)
{
    FIND_NEXT(realloc);
    if (must_fail())
        return NULL;
    return memory ? next(memory, bytes) : counted(next(NULL, bytes));
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    FIND_NEXT(aligned_alloc);
    return must_fail() ? NULL : counted(next(alignment, bytes));
}

int posix_memalign(void **out, size_t alignment, size_t bytes)
{
    FIND_NEXT(posix_memalign);

    const int error = must_fail() ? ENOMEM : next(out, alignment, bytes);
    shared->held += error == 0;
    return error;
}

void free(void *memory)
{
    FIND_NEXT(free);
    shared->held -= memory != NULL;
    next(memory);
}

/* With 64-bit file offsets, this is what mmap is called. */
void *mmap64(void *address, size_t bytes, int protection, int flags, int fd, off64_t offset)
{
    FIND_NEXT(mmap64);

    void *memory = must_fail() ? MAP_FAILED : next(address, bytes, protection, flags, fd, offset);
    shared->held += memory != MAP_FAILED;
    return memory;
}

int munmap(void *address, size_t bytes)
{
    FIND_NEXT(munmap);
    shared->held--;
    return next(address, bytes);
}
