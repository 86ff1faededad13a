/* One side of a connection that is read as HTTP, with or without TLS. */
#pragma once

#include "proxy/parse/head.h"

#include <openssl/ssl.h>

struct stream {
	int fd;
	SSL *tls;
	short wants;	  /* what to poll for, added to by each call that is blocked */
	bool failed;	  /* and did not just end */
	bool is_bare_end; /* with no word in TLS, so that the client must judge whether it was a cut
			   */
	_Atomic uint64_t *sent, *received; /* NULL on the client's side */
	size_t start, end;		   /* of what is read and not yet used */
	char data[MAX_HEAD_SIZE];
};

enum flow { FLOW_MOVED, FLOW_BLOCKED, FLOW_ENDED };

enum flow stream_fill(struct stream *stream);
/* Writes `out` from `*done` on, and adds to that. */
enum flow stream_write(struct stream *stream, const struct wire *out, size_t *done);
/* These two wait. The first writes all of `out`, unless the peer goes or is too slow. */
void stream_send(struct stream *stream, const struct wire *out, int64_t deadline);
/* Says in TLS that all has been sent. Without that word, git reports an error. */
void stream_say_end(struct stream *stream);
