#include "launcher/ports/losses.h"

#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/base/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>

#define LINE_SIZE 64

static const char *file_of(const struct sandbox_info *sandbox)
{
	return format("ports-%.*s", SHORT_ID_LENGTH, sandbox->id);
}

int losses_create(const struct sandbox_info *sandbox, int *reader)
{
	int fd = state_open(file_of(sandbox), O_RDWR | O_CREAT);

	/* An account may have no home to write in. `run` can then still tell. */
	if (fd < 0)
		fd = memfd_create("losses", MFD_CLOEXEC);
	flock(fd, LOCK_EX | LOCK_NB);
	*reader = open(format("/proc/self/fd/%d", fd), O_RDONLY | O_CLOEXEC);
	return fd;
}

struct losses losses_counts(int fd)
{
	char line[LINE_SIZE] = "", *rest = line;
	struct losses losses = { 0 };

	if (pread(fd, line, sizeof line - 1, 0) > 0) {
		losses.turned_away = strtoull(rest, &rest, 10);
		losses.refused = strtoull(rest, &rest, 10);
		losses.cut = strtoull(rest, &rest, 10);
	}
	return losses;
}

struct losses losses_read(int fd)
{
	bool is_unlocked = flock(fd, LOCK_SH | LOCK_NB) == 0;
	struct losses losses = losses_counts(fd);

	losses.forwarder_is_gone = is_unlocked;
	return losses;
}

/* The counts only grow, so each line covers the last. */
void losses_write(int fd, const struct losses *losses)
{
	char line[LINE_SIZE];
	int size = snprintf(line, sizeof line, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			    losses->turned_away, losses->refused, losses->cut);

	if (lseek(fd, 0, SEEK_SET) == 0)
		fd_write_all(fd, line, (size_t)size);
}

void losses_remove(int fd)
{
	char path[PATH_MAX];

	if (realpath(format("/proc/self/fd/%d", fd), path))
		unlink(path);
}

struct losses losses_of(const struct sandbox_info *sandbox)
{
	bool has_forwarder = sandbox->owner.uid == getuid() &&
			     (sandbox->spec.options.ports.n || sandbox->spec.options.links.n);
	OWNED_FD int fd = has_forwarder ? state_open(file_of(sandbox), O_RDONLY) : -1;

	return losses_read(fd);
}

static void add_remark(strings *remarks, uint64_t count, const char *fate)
{
	if (count)
		strings_add(memory, remarks,
			    format("%" PRIu64 " connection(s) %s [bytes-lost]", count, fate));
}

strings losses_remarks(const struct losses *losses, const char *sandbox)
{
	strings remarks = { 0 };

	add_remark(
		&remarks, losses->turned_away,
		format("to the ports of '%s' were turned away: they were another user's, or were "
		       "closed before the kernel could say whose; a client of yours should wait "
		       "for an answer, or use a socket's path as LOCAL",
		       sandbox));
	add_remark(&remarks, losses->refused,
		   format("by the links of '%s' found nothing listening, and were reset; start the "
			  "server first",
			  sandbox));
	add_remark(&remarks, losses->cut,
		   format("of '%s' were reset, since a sandbox or its tunnel ended under them; "
			  "connect again",
			  sandbox));
	return remarks;
}
