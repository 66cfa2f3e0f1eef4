#include "api/oip/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A signal handler is the process's, so all this is too. The handler may take the lock, since no
 * thread touches a mapping's bytes while it holds it. */
static LIST_HEAD(, tern_mapping) mappings;
static atomic_flag mappings_lock = ATOMIC_FLAG_INIT;
static struct sigaction former_action;
static size_t page_bytes;

static void lock(void)
{
    while (atomic_flag_test_and_set(&mappings_lock))
        sched_yield();
}

static void unlock(void)
{
    atomic_flag_clear(&mappings_lock);
}

/* What lies beyond the faulting page is gone too, so it is replaced with it. */
static bool patch(uintptr_t address)
{
    for (tern_mapping *each = LIST_FIRST(&mappings); each; each = LIST_NEXT(each, link)) {
        const size_t length = (size_t)(each->data - each->first_page) + each->bytes;
        const size_t position = address - (uintptr_t)each->first_page;

        if (position >= length)
            continue;

        const size_t page = position - position % page_bytes;
        atomic_store(&each->damaged, true);
        return mmap(each->first_page + page, length - page, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    const int saved_errno = errno;
    bool patched = false;

    (void)context;
    if (info->si_code == BUS_ADRERR) {
        lock();
        patched = patch((uintptr_t)info->si_addr);
        unlock();
    }
    if (!patched) {
        sigaction(number, &former_action, NULL);
        raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    const struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};

    page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &action, &former_action);
}

static tern_status map(int fd, tern_mapping *mapping, tern_error *err)
{
    struct stat info;

    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return tern_fail(err, TERN_INVALID, "it is not shared memory");

    const uint64_t size = (uint64_t)info.st_size;
    if (mapping->bytes == 0 || mapping->offset > size || mapping->bytes > size - mapping->offset)
        return tern_fail(err, TERN_INVALID,
                         "byte_size %zu at offset %" PRIu64 " is no range of its %" PRIu64 " bytes",
                         mapping->bytes, mapping->offset, size);

    const size_t lead = mapping->offset % page_bytes;
    mapping->first_page = mmap(NULL, lead + mapping->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                               (off_t)(mapping->offset - lead));
    if (mapping->first_page == MAP_FAILED)
        return tern_fail(err, TERN_FAILED, "%s", strerror(errno));
    mapping->data = mapping->first_page + lead;
    mapping->file = info.st_ino;
    return TERN_OK;
}

static tern_status open_and_map(const char *key, tern_mapping *mapping, tern_error *err)
{
    const int fd = shm_open(key, O_RDWR | O_NONBLOCK, 0);

    if (fd < 0 && errno == EACCES)
        return tern_fail(err, TERN_DENIED, "the server's user (uid %u) may not read and write it",
                         (unsigned)geteuid());
    if (fd < 0)
        return tern_fail(err, TERN_INVALID, "%s", strerror(errno));

    const tern_status status = map(fd, mapping, err);
    close(fd);
    return status;
}

tern_status tern_mapping_open(const char *key, uint64_t offset, uint64_t bytes, tern_mapping **out,
                              tern_error *err)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    tern_mapping *mapping = calloc(1, sizeof *mapping);

    if (!mapping)
        return tern_no_memory(err);
    pthread_once(&installed, install_handler);
    mapping->offset = offset;
    mapping->bytes = bytes;

    const tern_status status = open_and_map(key, mapping, err);
    if (status != TERN_OK) {
        free(mapping);
        return tern_wrap(err, status, "shared memory '%s'", key);
    }
    atomic_init(&mapping->references, 1);
    lock();
    LIST_INSERT_HEAD(&mappings, mapping, link);
    unlock();
    *out = mapping;
    return TERN_OK;
}

tern_mapping *tern_mapping_retain(tern_mapping *mapping)
{
    atomic_fetch_add(&mapping->references, 1);
    return mapping;
}

void tern_mapping_release(tern_mapping *mapping)
{
    if (!mapping || atomic_fetch_sub(&mapping->references, 1) != 1)
        return;
    lock();
    LIST_REMOVE(mapping, link);
    unlock();
    munmap(mapping->first_page, (size_t)(mapping->data - mapping->first_page) + mapping->bytes);
    free(mapping);
}
