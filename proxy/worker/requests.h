/* A connection that is read as HTTP: plain, or in TLS that we open. */
#pragma once

#include "proxy/worker/connection.h"

/* `hello` is NULL for plain HTTP. With one, the connection has its name already. */
void requests_serve(struct connection *connection, const void *hello, size_t size);
/* For a host that the hello named, and that has been refused: TLS is opened only to say so. */
void requests_refuse(struct connection *connection, const char *host, const void *hello,
		     size_t size);
