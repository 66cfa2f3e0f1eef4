/* Names from a request are any bytes; JSON and protobuf strings must be UTF-8. */
#pragma once

#include <stddef.h>

/* The length of the character that starts terminated `text`, or 0 if it is not valid UTF-8. */
size_t tern_utf8_length(const char *text);
/* Replaces each invalid byte with a question mark. */
void tern_utf8_repair(char *text);
