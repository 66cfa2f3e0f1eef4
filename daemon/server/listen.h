/* The listening sockets: bound here, or handed over by systemd. */
#pragma once

#include <sys/stat.h>

#include "api/server.h"
#include "config/settings.h"
#include "daemon/server/systemd.h"

typedef struct {
    tern_port port;
    char address[128]; /* Such as 127.0.0.1:8501, [::1]:8501 or unix:/run/tern.sock. */
    bool is_public;    /* Other machines may reach it. */
    /* A Unix socket's file, if it was made here. */
    char file[108];
    ino_t inode;
} tern_socket;

/* On failure none is left open. Otherwise the caller owns the descriptors. */
TERN_MUST_USE tern_status tern_sockets_open(const tern_settings *settings,
                                            const tern_systemd *systemd,
                                            tern_socket sockets[TERN_PORT_COUNT], tern_error *err);
/* Removes the files of Unix sockets, unless a successor has replaced them. */
void tern_sockets_remove_files(const tern_socket sockets[TERN_PORT_COUNT]);
