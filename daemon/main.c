#include <stdio.h>

int main(void)
{
    fputs("usage: tern COMMAND\n", stderr);
    return 2;
}
