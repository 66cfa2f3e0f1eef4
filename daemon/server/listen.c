#include "daemon/server/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static const char *const kinds[TERN_PORT_COUNT] = {"http", "grpc", "metrics"};

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} socket_address;

static void describe(tern_socket *listener)
{
    socket_address address = {0};
    socklen_t length = sizeof address;
    char host[64] = "?";
    char port[8] = "?";

    getsockname(listener->port.fd, &address.any, &length);
    if (address.any.sa_family == AF_UNIX) {
        snprintf(listener->address, sizeof listener->address, "unix:%.108s",
                 address.local.sun_path);
        return;
    }

    const bool is_v6 = address.any.sa_family == AF_INET6;
    getnameinfo(&address.any, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->address, sizeof listener->address, is_v6 ? "[%s]:%s" : "%s:%s", host, port);
    listener->port.is_loopback = is_v6 ? IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr)
                                       : ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    listener->is_public = !listener->port.is_loopback;
}

/* Returns a descriptor, or -1 with errno set. */
static int listen_on(const struct sockaddr *address, socklen_t length)
{
    const int fd = socket(address->sa_family, SOCKET_FLAGS, 0);
    const int on = 1;
    const int off = 0;

    if (fd < 0)
        return -1;
    if (address->sa_family != AF_UNIX)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;

    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static tern_status open_tcp(const char *kind, const char *host, int64_t port, tern_socket *listener,
                            tern_error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses;
    char bare_host[NI_MAXHOST];
    char service[24];

    host += *host == '[';
    snprintf(bare_host, sizeof bare_host, "%.*s", (int)strcspn(host, "]"), host);
    snprintf(service, sizeof service, "%" PRId64, port);

    const int result = getaddrinfo(bare_host, service, &hints, &addresses);
    if (result != 0)
        return tern_fail(err, TERN_INVALID, "host: cannot use '%s': %s", bare_host,
                         gai_strerror(result));

    int cause = 0;
    for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
        listener->port.fd = listen_on(each->ai_addr, each->ai_addrlen);
        cause = errno;
        if (listener->port.fd >= 0 || cause == EADDRINUSE)
            break;
    }
    freeaddrinfo(addresses);
    if (listener->port.fd >= 0)
        return TERN_OK;
    if (cause == EADDRINUSE)
        return tern_fail(err, TERN_FAILED,
                         "port %s of %s is already in use; choose another with --%s-port", service,
                         bare_host, kind);
    return tern_fail(err, TERN_FAILED, "cannot listen on port %s of %s: %s", service, bare_host,
                     strerror(cause));
}

/* What a crashed server leaves behind: a socket's file on which nobody listens. */
static bool is_stale(const socket_address *address)
{
    struct stat info;

    if (lstat(address->local.sun_path, &info) != 0 || !S_ISSOCK(info.st_mode))
        return false;

    const int probe = socket(AF_UNIX, SOCKET_FLAGS, 0);
    if (probe < 0)
        return false;

    const bool refused =
        connect(probe, &address->any, sizeof address->local) != 0 && errno == ECONNREFUSED;
    close(probe);
    return refused;
}

static tern_status open_unix(const char *kind, const char *path, tern_socket *listener,
                             tern_error *err)
{
    socket_address address = {.local = {.sun_family = AF_UNIX}};
    struct stat info;

    if (strlen(path) >= sizeof address.local.sun_path)
        return tern_fail(err, TERN_INVALID, "%s-socket: %s is longer than %zu bytes", kind, path,
                         sizeof address.local.sun_path - 1);
    memcpy(address.local.sun_path, path, strlen(path) + 1);
    if (is_stale(&address))
        unlink(path);
    listener->port.fd = listen_on(&address.any, sizeof address.local);
    if (listener->port.fd < 0)
        return tern_fail(err, TERN_FAILED, "%s-socket: cannot listen on %s: %s", kind, path,
                         strerror(errno));
    if (stat(path, &info) == 0) {
        memcpy(listener->file, path, strlen(path) + 1);
        listener->inode = info.st_ino;
    }
    return TERN_OK;
}

static tern_status open_endpoint(const tern_settings *settings, const char *kind,
                                 const tern_endpoint *endpoint, tern_socket *listener,
                                 tern_error *err)
{
    const char *host = *endpoint->host ? endpoint->host : settings->host;

    if (listener->port.fd < 0 && *endpoint->socket)
        TERN_TRY(open_unix(kind, endpoint->socket, listener, err));
    if (listener->port.fd < 0 && endpoint->port != TERN_PORT_OFF)
        TERN_TRY(open_tcp(kind, host, endpoint->port, listener, err));
    if (listener->port.fd >= 0)
        describe(listener);
    return TERN_OK;
}

/* A socket named http, grpc or metrics goes there. Others fill those places in that order. */
static tern_status take_activated(const tern_systemd *systemd, tern_socket *sockets, int fd,
                                  const char *name, tern_error *err)
{
    tern_socket *place = NULL;

    for (int i = 0; i < TERN_PORT_COUNT; i++) {
        if (sockets[i].port.fd < 0 && (!place || strcmp(name, kinds[i]) == 0))
            place = &sockets[i];
    }
    if (!place || systemd->sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, 1) <= 0)
        return tern_fail(err, TERN_INVALID,
                         "systemd must pass at most three listening stream sockets (Accept=no)");
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    place->port.fd = fd;
    return TERN_OK;
}

static tern_status open_all(const tern_settings *settings, const tern_systemd *systemd,
                            tern_socket *sockets, tern_error *err)
{
    const tern_endpoint *endpoints[] = {&settings->http, &settings->grpc, &settings->metrics};
    char **names = NULL;
    const int count =
        systemd->sd_listen_fds_with_names ? systemd->sd_listen_fds_with_names(0, &names) : 0;
    tern_status status = TERN_OK;

    for (int i = 0; i < count; i++) {
        if (status == TERN_OK)
            status = take_activated(systemd, sockets, SD_LISTEN_FDS_START + i, names[i], err);
        free(names[i]);
    }
    free(names);
    for (int i = 0; status == TERN_OK && i < TERN_PORT_COUNT; i++)
        status = open_endpoint(settings, kinds[i], endpoints[i], &sockets[i], err);
    return status;
}

tern_status tern_sockets_open(const tern_settings *settings, const tern_systemd *systemd,
                              tern_socket sockets[TERN_PORT_COUNT], tern_error *err)
{
    for (int i = 0; i < TERN_PORT_COUNT; i++)
        sockets[i] = (tern_socket){.port.fd = -1};

    const tern_status status = open_all(settings, systemd, sockets, err);
    for (int i = 0; status != TERN_OK && i < TERN_PORT_COUNT; i++) {
        if (sockets[i].port.fd >= 0)
            close(sockets[i].port.fd);
    }
    return status;
}

void tern_sockets_remove_files(const tern_socket sockets[TERN_PORT_COUNT])
{
    for (int i = 0; i < TERN_PORT_COUNT; i++) {
        const tern_socket *each = &sockets[i];
        struct stat info;

        if (*each->file && stat(each->file, &info) == 0 && info.st_ino == each->inode)
            unlink(each->file);
    }
}
