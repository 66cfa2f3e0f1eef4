/* What every unit test includes. */
#pragma once

#include <check.h>

#include "runtime/base/status.h"

/* Defined by each test file: adds its tests. */
void test_suite(TCase *tests);

/* Fails the test with the message in `err` unless `call` succeeds. */
#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        const tern_status asserted_ = (call);                                                      \
        ck_assert_msg(asserted_ == TERN_OK, "%s: %s", #call, (err).text);                          \
    } while (0)
