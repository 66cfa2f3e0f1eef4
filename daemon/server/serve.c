/* The life of the server: start-up, signals, reloading and the stages of shutdown. */
#include "daemon/server/serve.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/log.h"
#include "daemon/server/listen.h"
#include "daemon/server/notify.h"
#include "daemon/server/reserves.h"
#include "daemon/server/service.h"
#include "daemon/server/setup.h"
#include "runtime/base/memory.h"

/* How long past the drain's deadline a load or a step that cannot be interrupted may delay exit. */
#define LAST_WAIT_MS 2000

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

typedef struct {
    tern_command_line line;
    tern_setup setup;
    uv_loop_t loop;
    uv_signal_t signals[TERN_COUNT_OF(handled_signals)];
    uv_timer_t shutdown_timer;
    int64_t drain_end_ms; /* On the loop's clock. */
    tern_systemd systemd;
    tern_notifier notifier;
    tern_reserves reserves;
    int64_t max_connections; /* That the file descriptors allow. */
    tern_runtime *runtime;
    tern_service service;
    tern_socket sockets[TERN_PORT_COUNT];
    tern_server *server; /* NULL before it starts and after it has shut down. */
    bool interrupted;
    int exit_status;
} daemon_state;

/* Shutdown. */

static void close_own_handles(daemon_state *state)
{
    for (size_t i = 0; i < TERN_COUNT_OF(state->signals); i++)
        uv_close((uv_handle_t *)&state->signals[i], NULL);
    uv_close((uv_handle_t *)&state->shutdown_timer, NULL);
    tern_notifier_close(&state->notifier);
}

/* Closing a signal's handle restores its default, which would turn a late one into a kill. */
static void block_signals(int how)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < TERN_COUNT_OF(handled_signals); i++)
        sigaddset(&set, handled_signals[i]);
    pthread_sigmask(how, &set, NULL);
}

static void on_repository_closed(void *user)
{
    daemon_state *state = user;

    /* The workers go first: the last of them may still be waking the scheduler. */
    tern_runtime_destroy(state->runtime);
    state->runtime = NULL;
    tern_scheduler_close(&state->service.scheduler);
    block_signals(SIG_BLOCK);
    close_own_handles(state);
}

static void leave_now(daemon_state *state, int exit_status)
{
    tern_sockets_remove_files(state->sockets);
    tern_log_flush();
    _exit(exit_status);
}

static void on_overdue(uv_timer_t *timer)
{
    daemon_state *state = timer->data;

    tern_log(TERN_LOG_WARNING, "leaving without waiting for a load or a run to end");
    leave_now(state, state->exit_status);
}

static void on_server_closed(void *user)
{
    daemon_state *state = user;

    state->server = NULL;
    tern_sequences_drop(&state->service.scheduler.sequences);
    uv_timer_start(&state->shutdown_timer, on_overdue, LAST_WAIT_MS, 0);
    tern_repository_close(&state->service.repository, on_repository_closed);
}

static void drain(uv_timer_t *timer)
{
    daemon_state *state = timer->data;
    const int64_t left_ms = state->drain_end_ms - (int64_t)uv_now(&state->loop);
    const int64_t timeout_ms = left_ms > 0 ? left_ms : 0;

    state->service.stage = TERN_SERVICE_DRAINING;
    tern_repository_dismiss_waiters(&state->service.repository);
    uv_timer_start(&state->shutdown_timer, on_overdue, timeout_ms + LAST_WAIT_MS, 0);
    if (state->server)
        tern_server_shut_down(state->server, timeout_ms, on_server_closed, state);
    else
        on_server_closed(state);
}

static void on_sequences_ended(void *user)
{
    daemon_state *state = user;

    if (state->service.stage == TERN_SERVICE_LEAVING)
        uv_timer_start(&state->shutdown_timer, drain, 0, 0);
}

/* The ports stay open for sequences that have begun, but not after Ctrl-C. */
static void on_grace_over(uv_timer_t *timer)
{
    daemon_state *state = timer->data;
    tern_sequences *sequences = &state->service.scheduler.sequences;
    const int64_t timeout_ms = state->setup.settings->shutdown_timeout_ms;

    state->drain_end_ms = (int64_t)uv_now(&state->loop) + timeout_ms;
    if (state->interrupted || !tern_sequences_drain(sequences, on_sequences_ended, state)) {
        drain(timer);
        return;
    }
    tern_log(TERN_LOG_INFO, "waiting for open sequences to end: %d", sequences->n_open);
    /* The last quarter is left for the requests that are under way by then. */
    uv_timer_start(timer, drain, timeout_ms - timeout_ms / 4, 0);
}

static void stop(daemon_state *state, int64_t grace_ms)
{
    if (state->service.stage >= TERN_SERVICE_LEAVING)
        return;
    state->service.stage = TERN_SERVICE_LEAVING;
    tern_notify_stopping(&state->notifier);
    tern_notify_status(&state->notifier, "Finishing accepted requests");
    if (state->server)
        tern_server_health_changed(state->server);
    uv_timer_start(&state->shutdown_timer, on_grace_over, grace_ms, 0);
}

static void fail(daemon_state *state)
{
    state->exit_status = EXIT_FAILURE;
    stop(state, 0);
}

/* Running. */

static void on_models_changed(void *user)
{
    daemon_state *state = user;
    const tern_census census = tern_service_census(&state->service);
    char status[sizeof state->notifier.status];

    if (state->service.stage != TERN_SERVICE_RUNNING)
        return;
    snprintf(status, sizeof status, "Models: %d serving, %d failing", census.serving,
             census.failing);
    tern_notify_status(&state->notifier, status);
    tern_server_health_changed(state->server);
}

static void give_scope(daemon_state *state, tern_setup *setup, tern_service_done done)
{
    tern_repository_set_scope(&state->service.repository, setup->scope);
    setup->scope = NULL;
    tern_repository_wait(&state->service.repository, TERN_WAIT_ALL, NULL, done, state);
}

static void on_reloaded(void *user, tern_status status, const tern_error *err)
{
    const daemon_state *state = user;

    (void)status;
    (void)err;
    if (state->service.stage != TERN_SERVICE_RUNNING)
        return;
    tern_log(TERN_LOG_INFO, "reloaded");
    tern_notify_ready(&state->notifier);
}

static void reload(daemon_state *state)
{
    tern_setup setup;
    tern_error err;

    if (state->service.stage == TERN_SERVICE_RUNNING)
        tern_notify_reloading(&state->notifier);
    if (tern_setup_read(&state->line, &setup, &err) != TERN_OK ||
        tern_server_set_access(state->server, &setup.access, &err) != TERN_OK) {
        tern_log(TERN_LOG_ERROR, "%s; the running settings stay in force", err.text);
        if (state->service.stage == TERN_SERVICE_RUNNING)
            tern_notify_ready(&state->notifier);
        tern_setup_deinit(&setup);
        return;
    }

    tern_settings *running = state->setup.settings;
    const char *stuck = tern_settings_need_restart(running, setup.settings);
    tern_setup_start_log(&setup);
    if (stuck)
        tern_log(TERN_LOG_WARNING, "%s has changed, which takes a restart", stuck);
    running->shutdown_grace_ms = setup.settings->shutdown_grace_ms;
    running->shutdown_timeout_ms = setup.settings->shutdown_timeout_ms;
    give_scope(state, &setup, on_reloaded);
    tern_setup_deinit(&setup);
}

static void on_signal(uv_signal_t *handle, int number)
{
    daemon_state *state = handle->data;
    const bool leaving = state->service.stage >= TERN_SERVICE_LEAVING;

    /* Supervisors repeat SIGTERM without meaning more by it; a person repeats Ctrl-C. */
    if (number == SIGINT && state->interrupted)
        leave_now(state, EXIT_FAILURE);
    state->interrupted |= number == SIGINT;
    if (leaving)
        return;
    if (number == SIGHUP) {
        reload(state);
        return;
    }
    tern_log(TERN_LOG_INFO, "stopping");
    stop(state, number == SIGTERM ? state->setup.settings->shutdown_grace_ms : 0);
}

/* Start-up. */

static void on_checked(void *user, tern_status status, const tern_error *err)
{
    daemon_state *state = user;
    const tern_census census = tern_service_census(&state->service);

    if (status == TERN_OK && census.serving > 0) {
        printf("The settings are good, and so are the models (%d).\n", census.serving);
        stop(state, 0);
        return;
    }
    tern_log(TERN_LOG_ERROR, "the check failed: %s",
             status == TERN_OK ? "no model was loaded" : err->text);
    fail(state);
}

/* A folder may get its models later, but whoever names a file wants that one served. */
static bool names_only_files(const tern_settings *settings)
{
    for (const tern_source *source = settings->sources; source; source = source->next) {
        struct stat info;

        if (stat(source->path, &info) != 0 || S_ISDIR(info.st_mode))
            return false;
    }
    return !*settings->model_list;
}

static void on_started(void *user, tern_status status, const tern_error *err)
{
    daemon_state *state = user;
    const tern_census census = tern_service_census(&state->service);

    (void)err;
    if (state->service.stage != TERN_SERVICE_STARTING)
        return;
    if (status != TERN_OK && census.serving == 0 && names_only_files(state->setup.settings)) {
        fail(state);
        return;
    }
    state->service.stage = TERN_SERVICE_RUNNING;
    tern_log(census.serving ? TERN_LOG_INFO : TERN_LOG_WARNING,
             "started; models: %d serving, %d failing", census.serving, census.failing);
    on_models_changed(state);
    tern_notify_ready(&state->notifier);
}

static void announce(const tern_socket *sockets, const tern_server_settings *settings,
                     const tern_access *access)
{
    const char *tls = settings->tls_grpc_only ? ", gRPC with TLS" : ", with TLS";
    const bool guarded = access->n_tokens || (access->tls_client_ca && !settings->tls_grpc_only);
    static const char *const names[] = {"REST", "gRPC", "metrics"};
    char places[512];
    int length = 0;
    bool is_public = false;
    bool is_loopback = false;

    for (int i = 0; i < TERN_PORT_COUNT; i++) {
        if (sockets[i].port.fd >= 0)
            length += snprintf(places + length, sizeof places - length, "%s%s on %s",
                               length ? ", " : "", names[i], sockets[i].address);
        is_public |= sockets[i].is_public;
        is_loopback |= sockets[i].port.is_loopback;
    }
    tern_log(TERN_LOG_INFO, "Tern %s is listening: %s%s%s", tern_version(), places,
             access->tls_certificate ? tls : "",
             is_loopback && !is_public ? " (this machine only; --host 0.0.0.0 listens wider)" : "");
    if (is_public && !guarded)
        tern_log(TERN_LOG_WARNING, "listening beyond loopback without a token: whoever reaches "
                                   "this machine can use the models; see --token-file");
}

static tern_status start_server(daemon_state *state, tern_error *err)
{
    const tern_access *access = &state->setup.access;
    const bool checking = state->setup.settings->check;
    tern_server_settings settings = state->setup.settings->server;
    tern_port ports[TERN_PORT_COUNT];

    settings.max_connections = state->max_connections;
    if (!checking)
        TERN_TRY(tern_sockets_open(state->setup.settings, &state->systemd, state->sockets, err));
    for (int i = 0; i < TERN_PORT_COUNT; i++)
        ports[i] = checking ? (tern_port){.fd = -1} : state->sockets[i].port;
    TERN_TRY(tern_server_create(&state->loop, &state->service, &settings, access, ports,
                                &state->server, err));
    if (!checking)
        announce(state->sockets, &settings, access);
    tern_notify_status(&state->notifier, "Loading models");
    give_scope(state, &state->setup, checking ? on_checked : on_started);
    return TERN_OK;
}

static tern_status start_service(daemon_state *state, tern_error *err)
{
    tern_service *service = &state->service;

    TERN_TRY(tern_runtime_create(&state->setup.settings->model.options, &state->runtime, err));
    for (int i = 0; tern_runtime_warning(state->runtime, i); i++)
        tern_log(TERN_LOG_WARNING, "%s", tern_runtime_warning(state->runtime, i));
    TERN_TRY(tern_scheduler_init(&service->scheduler, &state->loop, state->runtime,
                                 tern_service_count, err));
    service->scheduler.directory = (tern_directory){
        .service = service,
        .find = tern_service_find,
        .wake = tern_service_wake,
        .release = tern_service_release,
        .retain = tern_service_retain,
    };
    service->start_time = (double)time(NULL);
    service->repository = (tern_repository){
        .loop = &state->loop,
        .runtime = state->runtime,
        .mailbox = &service->scheduler.mailbox,
        .changed = on_models_changed,
        .user = state,
    };

    const tern_status status = tern_repository_init(&service->repository, err);
    if (status != TERN_OK)
        tern_scheduler_close(&service->scheduler);
    return status;
}

static void start_own_handles(daemon_state *state)
{
    for (size_t i = 0; i < TERN_COUNT_OF(state->signals); i++) {
        uv_signal_init(&state->loop, &state->signals[i]);
        state->signals[i].data = state;
        uv_signal_start(&state->signals[i], on_signal, handled_signals[i]);
    }
    block_signals(SIG_UNBLOCK);
    uv_timer_init(&state->loop, &state->shutdown_timer);
    state->shutdown_timer.data = state;
    tern_notifier_init(&state->notifier, &state->systemd, &state->loop);
}

static void prepare_process(daemon_state *state)
{
    const int64_t wanted = state->setup.settings->server.max_connections;

    signal(SIGPIPE, SIG_IGN);
    if (state->max_connections < wanted)
        tern_log(TERN_LOG_INFO, "the limit on open files lowers max-connections to %" PRId64,
                 state->max_connections);
    tern_reserve_for_loop(&state->reserves, &state->loop);
}

static int run(daemon_state *state)
{
    tern_error err;

    tern_reserve_memory_for_loop();

    const int result = uv_loop_init(&state->loop);
    if (result != 0) {
        tern_log(TERN_LOG_ERROR, "cannot start the event loop: %s", uv_strerror(result));
        return EXIT_FAILURE;
    }
    prepare_process(state);
    if (tern_systemd_open(&state->systemd, &err) != TERN_OK ||
        start_service(state, &err) != TERN_OK) {
        tern_log(TERN_LOG_ERROR, "%s", err.text);
        state->exit_status = EXIT_FAILURE;
    } else {
        start_own_handles(state);
        if (start_server(state, &err) != TERN_OK) {
            tern_log(TERN_LOG_ERROR, "%s", err.text);
            fail(state);
        }
    }

    uv_run(&state->loop, UV_RUN_DEFAULT);
    tern_runtime_destroy(state->runtime);
    tern_sockets_remove_files(state->sockets);
    if (uv_loop_close(&state->loop) == 0)
        return state->exit_status;
    tern_log(TERN_LOG_ERROR, "a handle was left open; this is a bug");
    return EXIT_FAILURE;
}

int tern_serve_main(const char *program, int argc, char **argv)
{
    daemon_state state = {.line = {.program = program, .argc = argc, .argv = argv}};
    tern_error err;

    /* Until there are handlers, and for good in the threads that start meanwhile. */
    block_signals(SIG_BLOCK);
    if (tern_setup_read(&state.line, &state.setup, &err) != TERN_OK) {
        fprintf(stderr, "%s: %s\n", program, err.text);
        if (state.setup.bad_usage)
            fputs("Try 'tern serve --help'.\n", stderr);
        state.exit_status = state.setup.bad_usage ? 2 : EXIT_FAILURE;
    } else if (state.setup.settings->help) {
        tern_settings_print_help(stdout);
    } else if (state.setup.settings->version) {
        printf("tern %s\n", tern_version());
    } else {
        state.max_connections =
            tern_reserve_descriptors(state.setup.settings->server.max_connections);
        tern_memory_manage_heap();
        tern_log_detach();
        tern_setup_start_log(&state.setup);
        state.exit_status = run(&state);
        tern_log_flush();
    }
    tern_setup_deinit(&state.setup);
    return state.exit_status;
}
