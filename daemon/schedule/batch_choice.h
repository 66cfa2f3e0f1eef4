/* Which of the waiting requests run together. */
#pragma once

#include "config/settings.h"
#include "daemon/schedule/batch_costs.h"
#include "daemon/schedule/ticket.h"

/* How many rows the batch that begins with `first` should have; 0 to wait for more. */
int64_t tern_batch_choose_rows(const tern_ticket *first, const tern_model_settings *settings,
                               const tern_batch_costs *costs, int64_t now_ns);
/* The next request, from `from` on, that may join `first` and has at most `room` rows. */
tern_ticket *tern_batch_next_member(const tern_ticket *first, tern_ticket *from, int64_t room,
                                    int64_t now_ns);
