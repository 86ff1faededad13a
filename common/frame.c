/* For every conversation. A frame's size is checked before anything is allocated for it. */
#include "common/frame.h"

#include <endian.h>
#include <errno.h>

struct header {
	char magic[2];
	uint8_t version, type;
	uint32_t size;
};

int frame_send(int fd, uint8_t version, uint8_t type, const struct wire *body,
	       const struct fds *fds, int64_t deadline)
{
	size_t size = body ? body->at : 0;
	struct header header = { { 'G', 'W' }, version, type, htole32((uint32_t)size) };

	return socket_send(
		fd,
		(struct iovec[2]){ { &header, sizeof header }, { body ? body->data : NULL, size } },
		fds, deadline);
}

int frame_receive_header(int fd, size_t limit, bool fds_wanted, int64_t deadline,
			 struct frame *frame)
{
	struct header header = { 0 };

	*frame = (struct frame){ 0 };
	int r = socket_receive(fd, &header, sizeof header, fds_wanted ? &frame->fds : NULL,
			       deadline);

	frame->version = header.version;
	frame->type = header.type;
	frame->size = le32toh(header.size);
	if (r == 0 && memcmp(header.magic, "GW", 2) != 0)
		r = -EBADMSG;
	else if (r == 0 && frame->size > limit)
		r = -EMSGSIZE;
	if (r < 0)
		fds_close(&frame->fds);
	return r;
}

int frame_receive_body(int fd, struct arena *arena, int64_t deadline, struct frame *frame)
{
	frame->body = wire_reader(arena, arena_alloc(arena, frame->size), frame->size);

	int r = socket_receive(fd, frame->body.data, frame->size, NULL, deadline);

	if (r < 0)
		fds_close(&frame->fds);
	return r;
}

int frame_receive(int fd, struct arena *arena, size_t limit, bool fds_wanted, int64_t deadline,
		  struct frame *frame)
{
	int r = frame_receive_header(fd, limit, fds_wanted, deadline, frame);

	return r < 0 ? r : frame_receive_body(fd, arena, deadline, frame);
}
