#include "daemon/repository/loader.h"

#include <pthread.h>
#include <stdatomic.h>

static void run_jobs(void *argument)
{
    tern_loader *loader = argument;

    pthread_setname_np(pthread_self(), "tern-loader");
    for (;;) {
        uv_sem_wait(&loader->wanted);
        if (!loader->work)
            return;
        loader->work(loader->user);
        loader->has_finished = true;
        uv_async_send(&loader->finished);
    }
}

static void on_finished(uv_async_t *async)
{
    tern_loader *loader = async->data;

    if (!atomic_exchange(&loader->has_finished, false))
        return;
    loader->busy = false;
    loader->done(loader->user);
}

tern_status tern_loader_init(tern_loader *loader, uv_loop_t *loop, void *user, tern_error *err)
{
    *loader = (tern_loader){.user = user};

    int result = uv_async_init(loop, &loader->finished, on_finished);
    if (result == 0) {
        loader->finished.data = loader;
        uv_sem_init(&loader->wanted, 0);
        result = uv_thread_create(&loader->thread, run_jobs, loader);
        if (result == 0)
            return TERN_OK;
        uv_sem_destroy(&loader->wanted);
        uv_close((uv_handle_t *)&loader->finished, NULL);
    }
    return tern_fail(err, TERN_FAILED, "cannot start the loading thread: %s", uv_strerror(result));
}

void tern_loader_close(tern_loader *loader)
{
    tern_loader_run(loader, NULL, NULL);
    uv_thread_join(&loader->thread);
    uv_sem_destroy(&loader->wanted);
    uv_close((uv_handle_t *)&loader->finished, NULL);
}

void tern_loader_run(tern_loader *loader, tern_loader_step work, tern_loader_step done)
{
    loader->busy = true;
    loader->work = work;
    loader->done = done;
    uv_sem_post(&loader->wanted);
}
