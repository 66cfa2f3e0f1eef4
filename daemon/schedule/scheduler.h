/* The loop's side of a request's life: tickets, timers, and the return of what has ended. Timers
 * run on the loop, so a deadline fires while every worker is busy. All on the loop's thread. */
#pragma once

#include "daemon/schedule/queue.h"

/* Called for each ticket just before its request's `finish`. */
typedef void (*tern_ticket_ended)(const tern_ticket *ticket);

typedef struct {
    tern_mailbox mailbox;
    tern_ticket_ended ended;
    tern_ticket *spare;
    int n_spare;
    /* Requests for which there was no ticket. They are linked through that field. */
    tern_request *turned_away;
} tern_scheduler;

TERN_MUST_USE tern_status tern_scheduler_init(tern_scheduler *scheduler, uv_loop_t *loop,
                                              tern_ticket_ended ended, tern_error *err);
/* After the pool's threads have ended. The loop must then run once more. */
void tern_scheduler_close(tern_scheduler *scheduler);

void tern_scheduler_submit(tern_scheduler *scheduler, tern_queue *queue, tern_request *request);
void tern_scheduler_cancel(tern_scheduler *scheduler, tern_request *request);
