/* Streamed through the sandbox, because the engine's copy resolves paths as root. */
#include "launcher/requests/copy.h"

#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"
#include "transfer/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/wait.h>

const char *copy_path_inside(const char *operand)
{
	const char *colon = strchr(operand, ':');

	return colon && !strchr("/.", *operand) ? colon + 1 : NULL;
}

/* "." for DIR/., which means its contents. */
static const char *name_of(const char *source)
{
	const char *name = basename(arena_string(memory, source));

	return streq(name, "/") || streq(name, "..") ? "." : name;
}

/* The host's half runs in a child, joined to our stdin or stdout. */
static pid_t start_host_half(bool inward, bool follow, const char *source, const char *destination)
{
	int ends[2];
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (child < 0)
		die(ERROR_CANNOT_RUN, "cannot start the copy: %s; try again", strerror(errno));
	if (child == 0) {
		close(ends[!inward]);
		_exit(!(inward ? copy_pack(source, follow, ends[1])
			       : copy_unpack(ends[0], destination, name_of(source))));
	}
	dup2(ends[!inward], inward ? STDIN_FILENO : STDOUT_FILENO);
	close(ends[0]);
	close(ends[1]);
	return child;
}

const char *copy_check(const char *source, const char *destination)
{
	if (streq(source, "-") || streq(destination, "-"))
		return "tar streams are not supported; copy a path, or run tar with 'exec -i'";
	return !copy_path_inside(source) == !copy_path_inside(destination)
		       ? "write one side as NAME:PATH, and the other as a host path"
		       : NULL;
}

bool copy_across(const char *source, const char *destination, bool follow,
		 int (*exec)(struct request *request))
{
	struct request request = request_new(OP_EXEC);
	bool inward = copy_path_inside(destination);
	int status;
	const char *remote = inward ? destination : source;
	const char *const words[] = { GUEST_PROGRAM,
				      inward   ? COPY_UNPACK_V1
				      : follow ? COPY_PACK_FOLLOWED_V1
					       : COPY_PACK_V1,
				      copy_path_inside(remote), inward ? name_of(source) : NULL };

	request.name = arena_copy(memory, remote, strcspn(remote, ":"));
	request.command = (struct command){ { (const char **)words, 3 + inward },
					    .workdir = "/",
					    .flags = inward ? COMMAND_STDIN : 0 };

	pid_t child = start_host_half(inward, follow, inward ? source : copy_path_inside(source),
				      destination);
	int failed = exec(&request);

	dup2(STDERR_FILENO, inward ? STDIN_FILENO : STDOUT_FILENO);
	return waitpid(child, &status, 0) == child && !status && !failed;
}
