/*
 * Messages on a Unix stream socket: "GW", version, type, 32-bit length, body, and descriptors.
 * Each conversation has its own versions and types; this only carries them.
 */
#pragma once

#include "common/socket.h"
#include "common/wire.h"

struct frame {
	uint8_t version, type;
	size_t size;
	struct wire body;
	struct fds fds;
};

/*
 * All return 0 or -errno: ECONNRESET for a peer that has gone, ETIMEDOUT, EMSGSIZE, and EBADMSG
 * for anything that is not a frame.
 */
int frame_send(int fd, uint8_t version, uint8_t type, const struct wire *body,
	       const struct fds *fds, int64_t deadline);
/* Descriptors are an error unless `fds_wanted`; then they are the caller's to close. */
MUST_USE int frame_receive(int fd, struct arena *arena, size_t limit, bool fds_wanted,
			   int64_t deadline, struct frame *frame);
/* The same in two steps, for a reader that budgets memory in between. */
MUST_USE int frame_receive_header(int fd, size_t limit, bool fds_wanted, int64_t deadline,
				  struct frame *frame);
MUST_USE int frame_receive_body(int fd, struct arena *arena, int64_t deadline, struct frame *frame);

static inline bool frame_is(const struct frame *frame, uint8_t version, uint8_t type)
{
	return frame->version == version && frame->type == type;
}

/* Encodes `value` with `codec` and sends it. */
#define FRAME_SEND(fd, version, type, codec, value, deadline)                                      \
	({                                                                                         \
		OWNED_ARENA struct arena scratch_ = { 0 };                                         \
		struct wire body_ = WIRE_ENCODE(&scratch_, codec, value);                          \
		frame_send(fd, version, type, &body_, NULL, deadline);                             \
	})

/* Whether the frame is of this kind and holds exactly one `value`, which must start zeroed. */
#define FRAME_READ(frame, version, type, codec, value)                                             \
	(frame_is(frame, version, type) &&                                                         \
	 (codec(&(frame)->body, value), wire_done(&(frame)->body)))
