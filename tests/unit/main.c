#include <stdlib.h>

#include "tests/unit/suite.h"

int main(void)
{
    Suite *suite = suite_create("tern");
    TCase *tests = tcase_create("all");

    tcase_set_timeout(tests, 120); /* Emulators and sanitizers are slow. */
    test_suite(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);

    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
