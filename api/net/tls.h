/* A certificate, its key and the rules for clients. Each connection holds a reference, so a new set
 * can take over while old connections go on. */
#pragma once

#include <gnutls/gnutls.h>

#include "api/server.h"

typedef struct tern_tls tern_tls;

/* Gives NULL if `access` has no certificate. */
TERN_MUST_USE tern_status tern_tls_create(const tern_access *access, tern_tls **out,
                                          tern_error *err);
/* Both accept NULL. */
tern_tls *tern_tls_retain(tern_tls *tls);
void tern_tls_release(tern_tls *tls);
/* Sets up a server session before its handshake. */
bool tern_tls_apply(const tern_tls *tls, gnutls_session_t session);
