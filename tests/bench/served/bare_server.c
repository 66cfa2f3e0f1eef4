/* The least that a threaded model server can do: libmicrohttpd receives a body into memory, hands
 * the request to a worker and back, and sends a constant.
 *
 * usage: bare_server PORT */

#include <arpa/inet.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    struct request *next;
    struct MHD_Connection *connection;
    bool handed_off;
    size_t size;
    char body[];
} request;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static request *first;
static request **end = &first;

static void hand_off(request *r)
{
    r->handed_off = true;
    MHD_suspend_connection(r->connection);
    pthread_mutex_lock(&lock);
    *end = r;
    end = &r->next;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&arrived);
}

static request *take(void)
{
    pthread_mutex_lock(&lock);
    while (!first)
        pthread_cond_wait(&arrived, &lock);

    request *r = first;
    first = r->next;
    if (!first)
        end = &first;
    pthread_mutex_unlock(&lock);
    return r;
}

static request *begin(struct MHD_Connection *connection)
{
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
    request *r = length ? malloc(sizeof *r + strtoul(length, NULL, 10)) : NULL;

    if (r)
        *r = (request){.connection = connection};
    return r;
}

static enum MHD_Result on_request(void *reply, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    request *r = *state;

    (void)url;
    (void)method;
    (void)version;
    if (!r) {
        *state = begin(connection);
        return *state ? MHD_YES : MHD_NO;
    }
    if (r->handed_off)
        return MHD_queue_response(connection, MHD_HTTP_OK, reply);
    if (*size == 0) {
        hand_off(r);
        return MHD_YES;
    }
    memcpy(r->body + r->size, data, *size);
    r->size += *size;
    *size = 0;
    return MHD_YES;
}

static void on_completed(void *user, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)user;
    (void)connection;
    (void)why;
    free(*state);
}

int main(int argc, char **argv)
{
    static char text[] = "{\"outputs\":[{\"name\":\"y\",\"data\":[0]}]}";

    if (argc != 2)
        return 2;

    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    struct MHD_Response *reply =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_PERSISTENT);

    if (!MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
                          on_request, reply, MHD_OPTION_SOCK_ADDR, &address,
                          MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END))
        return 1;
    for (;;)
        MHD_resume_connection(take()->connection);
}
