#include "launcher/policy/secret_file.h"

#include "common/trusted_path.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"
#include "model/held.h"

#include <errno.h>

/* The run directory is the broker's. With no broker, no group can be told from its own. */
static gid_t brokers_group(const struct stat *file)
{
	struct stat run;

	return stat(broker_run_path("."), &run) == 0 ? run.st_gid : file->st_gid;
}

static const char *cause_of_fault(const char *path)
{
	char culprit[PATH_MAX];
	int r = path_check_trusted(path, culprit);
	struct stat st;
	size_t size;

	if (r == -EPERM)
		return format("someone other than root can change %s", culprit);
	if (r < 0 || stat(path, &st) < 0)
		return r == -EACCES ? NULL : strerror(r < 0 ? -r : errno);
	if (!secret_file_is_closed(&st, brokers_group(&st)))
		return "it is no plain file, or others can read it";

	char *text = launcher_read_file(path, 2 * MAX_HELD_SIZE, &size);

	return (text ? held_value_of_file(text, size) != NULL : errno == EACCES)
		       ? NULL
		       : "it is empty, or more than one line";
}

const char *secret_file_fault(const char *path)
{
	const char *cause = cause_of_fault(path);

	return cause ? format("%s cannot be used (%s); " SECRET_FILE_RULE, path, cause) : NULL;
}

const char *secret_file_doubt(const char *path)
{
	size_t size;
	char *text = launcher_read_file(path, 2 * MAX_HELD_SIZE, &size);
	const char *value = text ? held_value_of_file(text, size) : NULL;

	if (!value || !strchr("\"'", *value) || !text_ends_with(value + 1, (char[]){ *value, 0 }))
		return NULL;
	return format(
		"%s has quotes around its value, and they are sent as part of it; take them out",
		path);
}

const char *secret_command_fault(const char *path)
{
	char culprit[PATH_MAX];
	const int r = path_check_trusted(path, culprit);
	struct stat st;

	if (r == -EPERM)
		return format("%s is not run, since someone other than root can change %s", path,
			      culprit);
	if (r == -EACCES || (r == 0 && stat(path, &st) == 0 && S_ISREG(st.st_mode) &&
			     st.st_mode & (S_IXGRP | S_IXOTH)))
		return NULL;
	if (r < 0 && strchr(path, ' '))
		return format(
			"there is no %s; a command takes no arguments, so put them in a script",
			path);
	return r < 0 ? format("%s cannot be run: %s; check its path", path, strerror(-r))
		     : format("gangway-minter cannot run %s; give it mode 0755", path);
}
