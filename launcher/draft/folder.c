#include "launcher/draft/folder.h"

#include "common/directory.h"
#include "common/open_path.h"
#include "launcher/guard/paths.h"

#include <errno.h>
#include <limits.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

int folder_open(int top, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, top, *path ? path : ".", &how, sizeof how);
}

int folder_open_content(int top, const char *path, struct version *seen)
{
	OWNED_FD int found = folder_open(top, path, O_PATH | O_NOFOLLOW);
	char target[PATH_MAX];
	struct stat st;

	if (found < 0 || fstat(found, &st) < 0)
		return -1;
	*seen = version_of(&st);
	if (S_ISREG(st.st_mode))
		return open(path_of_descriptor(memory, found), O_RDONLY | O_CLOEXEC);

	const ssize_t size = readlinkat(found, "", target, sizeof target);
	OWNED_FD int text = size < 0 ? -1 : memfd_create("target", MFD_CLOEXEC);

	return text < 0 || pwrite(text, target, (size_t)size, 0) != size ? -1 : fd_move(&text);
}

static _Noreturn void cannot_read(const char *path, int error)
{
	die(ERROR_DRAFT_FAILED, "cannot look at %.500s: %s; make it readable, or move it away",
	    path, strerror(error));
}

struct version folder_look(int top, const char *path)
{
	OWNED_FD int found = folder_open(top, path, O_PATH | O_NOFOLLOW);
	struct stat st;

	if (found >= 0 && fstat(found, &st) == 0)
		return version_of(&st);
	if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
		cannot_read(path, errno);
	return (struct version){ 0 };
}

bool folder_hash(int top, const char *path, struct version *version)
{
	static unsigned char buffer[128 * KIB];
	struct version seen;
	OWNED_FD int content = version->has_hash ? -1 : folder_open_content(top, path, &seen);
	crypto_generichash_state state;
	ssize_t got;

	if (content < 0)
		return version->has_hash;
	crypto_generichash_init(&state, NULL, 0, sizeof version->hash);
	while ((got = read(content, buffer, sizeof buffer)) > 0)
		crypto_generichash_update(&state, buffer, (size_t)got);
	crypto_generichash_final(&state, version->hash, sizeof version->hash);
	return version->has_hash = got == 0;
}

/* The first call shares the data where the file system can. It does not cross to another. */
int folder_copy_content(int from, int to)
{
	ssize_t moved;

	while ((moved = copy_file_range(from, NULL, to, NULL, GIB, 0)) > 0)
		;
	if (moved < 0)
		while ((moved = sendfile(to, from, NULL, GIB)) > 0)
			;
	return moved < 0 ? -errno : 0;
}

void folder_walk(int top, const char *path, folder_visitor *visit, void *context)
{
	OWNED_FD int directory = folder_open(top, path, O_RDONLY | O_DIRECTORY);
	OWNED_ARENA struct arena scratch = { 0 };
	strings names = { 0 }, below = { 0 };
	const int r = directory < 0 ? -errno : directory_list(&scratch, directory, &names);
	struct stat st;

	if (r == -ENOENT || r == -ENOTDIR || r == -ELOOP)
		return;
	if (r < 0)
		cannot_read(path, -r);
	EACH(name, names) {
		const char *inner = arena_format(&scratch, "%s%s%s", path, *path ? "/" : "", *name);

		if (fstatat(directory, *name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
			if (errno != ENOENT)
				cannot_read(inner, errno);
		} else if (visit(context, inner, &st) && S_ISDIR(st.st_mode)) {
			strings_add(&scratch, &below, inner);
		}
	}
	fd_drop(&directory);
	EACH(inner, below)
		folder_walk(top, *inner, visit, context);
}

const char *folder_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

int folder_open_parent(int top, const char *path)
{
	const char *parent = path_parent(memory, path);
	const int found = folder_open(top, parent, O_RDONLY | O_DIRECTORY);

	if (found >= 0 || errno != ENOENT || streq(parent, "."))
		return found;

	OWNED_FD int above = folder_open_parent(top, parent);

	if (above < 0 || (mkdirat(above, folder_name(parent), ACCESSPERMS) < 0 && errno != EEXIST))
		return -1;
	return folder_open(top, parent, O_RDONLY | O_DIRECTORY);
}
