/*
 * For every conversation. The peer may stall, vanish, or send descriptors that nobody asked for, so
 * nothing here blocks past its deadline, or takes a descriptor in unless it is wanted.
 */
#include "common/socket.h"

#include "common/prompt.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* The one-byte messages between the broker and a helper or a guest. */
#define BYTE_CHANNEL "C"

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

void fds_close(struct fds *fds)
{
	if (!fds->n)
		return;
	PROMPTLY;
	while (fds->n)
		close(fds->v[--fds->n]);
}

int socket_for(const char *path, int flags, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof address->sun_path) {
		errno = ENAMETOOLONG;
		return -1;
	}
	memcpy(address->sun_path, path, strlen(path));
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
}

int socket_connect(const char *path, int64_t deadline)
{
	struct sockaddr_un address;
	OWNED_FD int fd = socket_for(path, 0, &address);
	int left = clock_left(deadline) + 1;
	/* Only this timeout bounds the wait for room in a full backlog. */
	struct timeval timeout = { left / 1000, left % 1000 * 1000L };

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;
	return fd_move(&fd);
}

/* After a failed call: 0 to try again, or the error. */
static int retry(int fd, short events, int64_t deadline)
{
	if (errno == EAGAIN || errno == EINTR)
		return fd_wait(fd, events, deadline);
	return errno == EPIPE ? -ECONNRESET : -errno;
}

int socket_send(int fd, struct iovec parts[2], const struct fds *fds, int64_t deadline)
{
	union control control = { 0 };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	int r = 0;

	if (fds && fds->n) {
		control.header.cmsg_len = CMSG_LEN(fds->n * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), fds->v, fds->n * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fds->n * sizeof(int));
	}
	while (r == 0 && parts[0].iov_len + parts[1].iov_len > 0) {
		ssize_t sent = sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0)
			r = retry(fd, POLLOUT, deadline);
		for (struct iovec *part = parts; sent > 0; part++) {
			size_t used = (size_t)number_min(sent, (int64_t)part->iov_len);

			*part = (struct iovec){ (char *)part->iov_base + used,
						part->iov_len - used };
			sent -= (ssize_t)used;
			message.msg_controllen = 0;
		}
	}
	return r;
}

/* False if the kernel dropped any. */
static bool collect_fds(struct msghdr *message, struct fds *fds)
{
	struct cmsghdr *header = CMSG_FIRSTHDR(message);

	if (fds && header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
		fds->n = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->v, CMSG_DATA(header), fds->n * sizeof(int));
	}
	return !(message->msg_flags & MSG_CTRUNC);
}

/* The descriptors that the kernel drops for lack of room are released inside this call. */
static ssize_t receive_promptly(int fd, struct msghdr *message)
{
	PROMPTLY;
	return recvmsg(fd, message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
}

int socket_receive(int fd, void *data, size_t size, struct fds *fds, int64_t deadline)
{
	int r = 0;

	for (size_t done = 0; r == 0 && done < size;) {
		union control control;
		struct iovec part = { (char *)data + done, size - done };
		/* Given no room for them, the kernel drops descriptors and says so. */
		struct msghdr message = { .msg_iov = &part,
					  .msg_iovlen = 1,
					  .msg_control = &control,
					  .msg_controllen = fds && !fds->n ? sizeof control : 0 };
		ssize_t n = receive_promptly(fd, &message);

		if (n < 0)
			r = retry(fd, POLLIN, deadline);
		else if (!collect_fds(&message, fds))
			r = fds && fds->n < MAX_PASSED_FDS ? -EMFILE : -EBADMSG;
		else if (n == 0)
			r = -ECONNRESET;
		else
			done += (size_t)n;
	}
	return r;
}

/* One byte is sent whole or not at all, so threads can share `fd` without a lock. */
int socket_open_channel(int fd, int64_t deadline)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	OWNED_PEER_FD int ours = pair[0];
	int r = socket_send(fd, (struct iovec[2]){ { BYTE_CHANNEL, 1 } },
			    &(struct fds){ { pair[1] }, 1 }, deadline);

	close(pair[1]);
	return r < 0 ? r : fd_move(&ours);
}

void socket_send_quit(int fd)
{
	socket_send(fd, (struct iovec[2]){ { BYTE_QUIT, 1 } }, NULL, clock_now());
}

int socket_listen(const char *path)
{
	struct sockaddr_un address;
	OWNED_FD int fd = socket_for(path, SOCK_NONBLOCK, &address);

	if (fd < 0 || (unlink(path) < 0 && errno != ENOENT) ||
	    bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || chmod(path, 0666) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -errno;
	return fd_move(&fd);
}

int socket_accept_channel(int fd, int64_t deadline)
{
	struct fds fds = { 0 };
	char byte = 0;
	int r = socket_receive(fd, &byte, 1, &fds, deadline);

	if (r == 0 && fds.n == 1)
		return fds.v[0];
	fds_close(&fds);
	return r < 0 ? r : byte == *BYTE_QUIT ? -ECANCELED : -EBADMSG;
}
