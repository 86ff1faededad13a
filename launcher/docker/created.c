/*
 * `docker create` starts a sandbox whose guest holds the command back, so that its values lie in no
 * file. Asking the guest whether it has begun would be a command on record, for every `ps`. So an
 * empty file of the owner's, named by the sandbox's `create_token`, says that it has not.
 */
#include "common/directory.h"
#include "launcher/base/state.h"
#include "launcher/docker/docker.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>

#define PREFIX "created-"
#define SLOWEST_START (10 * MINUTE)

static const char *file_of(const struct spec_options *options)
{
	const char *token = text_or_empty(options->create_token);

	return text_made_of(token, HEX_DIGITS) ? format(PREFIX "%.16s", token) : NULL;
}

static int open_folder(void)
{
	return state_open(".", O_RDONLY | O_DIRECTORY);
}

/* Those of sandboxes that ended before they were started. Another machine may share the folder. */
static void remove_old_files(void)
{
	OWNED_FD int folder = open_folder();
	strings names;
	struct stat st;

	directory_list(memory, folder, &names);
	EACH(name, names)
		if (text_after(*name, PREFIX) && fstatat(folder, *name, &st, 0) == 0 &&
		    st.st_mtime * SECOND < clock_wall())
			unlinkat(folder, *name, 0);
}

void created_hold(struct request *request, const struct profile *profile)
{
	const char *token = format("%08x%08x", randombytes_random(), randombytes_random());
	int64_t lifetime = profile ? (int64_t)profile->limits[LIMIT_LIFETIME] : 0;
	/* A file's time is when its sandbox has surely gone. */
	const struct timespec end = { (clock_wall() + lifetime + SLOWEST_START) / SECOND };

	remove_old_files();
	request->spec.options.create_token = token;
	request->command.held_back = true;

	OWNED_FD int file = state_open(file_of(&request->spec.options), O_WRONLY | O_CREAT);

	futimens(file, (struct timespec[]){ end, end });
}

bool created_is_held(const struct spec_options *options)
{
	OWNED_FD int file = file_of(options) ? state_open(file_of(options), O_RDONLY) : -1;

	return file >= 0;
}

void created_forget(const struct spec_options *options)
{
	OWNED_FD int folder = file_of(options) ? open_folder() : -1;

	if (folder >= 0)
		unlinkat(folder, file_of(options), 0);
}
