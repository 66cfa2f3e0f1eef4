/* Prints the least CPU time, in seconds, that jansson takes to parse standard input. */

#include <jansson.h>
#include <stdio.h>
#include <time.h>

enum {
    MAX_BYTES = 16 << 20,
    ROUNDS = 7,
};

int main(void)
{
    static char text[MAX_BYTES];
    const size_t size = fread(text, 1, sizeof text, stdin);
    clock_t least = 0;

    for (int round = 0; round < ROUNDS; round++) {
        const clock_t start = clock();
        json_t *value = json_loadb(text, size, 0, NULL);
        const clock_t spent = clock() - start;

        if (!value)
            return 1;
        json_decref(value);
        if (round == 0 || spent < least)
            least = spent;
    }
    printf("%f\n", (double)least / CLOCKS_PER_SEC);
    return 0;
}
