/*
 * Reads root's files for the broker, which cannot: only one that nobody else can have written. The
 * path of a secret comes from the policy, and so cannot be believed to lead to one.
 */
#include "common/path.h"
#include "common/trusted_path.h"
#include "helpers/mounter/mounter.h"
#include "model/held.h"
#include "policy/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/* No policy can make a credential of one of our keys, or of a file that users can read anyway. */
static bool may_be_a_secret(const struct roots_files *files, const char *path,
			    const struct stat *st)
{
	char real[PATH_MAX];

	return secret_file_is_closed(st, files->broker_gid) && realpath(path, real) &&
	       !path_within(real, files->state_dir) && !path_within(real, files->log_dir);
}

enum mounter_step roots_files_read(const struct roots_files *files,
				   const struct mounter_request *request,
				   struct mounter_reply *reply, struct iovec *text)
{
	static struct arena arena; /* until this child ends */
	const bool is_secret = request->operation == MOUNTER_READ_SECRET;
	const bool is_logins = request->operation == MOUNTER_READ_LOGINS;
	const char *path = is_secret ? request->source : is_logins ? files->logins : files->policy;
	struct stat st;

	if ((errno = -path_check_trusted(path, reply->path)))
		return STEP_OPEN;

	OWNED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || fstat(fd, &st) < 0)
		return STEP_OPEN;
	if ((is_secret && !may_be_a_secret(files, path, &st)) ||
	    (is_logins && st.st_mode & S_IROTH)) {
		errno = EACCES;
		return STEP_OPEN;
	}
	if (request->operation == MOUNTER_CHECK_POLICY)
		return STEP_DONE;

	size_t size = 0;
	char *data = arena_read(&arena, fd,
				is_secret   ? 2 * MAX_HELD_SIZE
				: is_logins ? MIB
					    : POLICY_MAX_SIZE,
				&size);

	if (!data)
		return STEP_OPEN;
	*text = (struct iovec){ data, size };
	reply->size = size;
	return STEP_DONE;
}
