#include "launcher/base/removal.h"

#include "common/directory.h"
#include "common/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

bool tree_remove(int parent, const char *name)
{
	if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
		return true;
	if (errno != EISDIR || fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) < 0)
		return false;

	OWNED_ARENA struct arena scratch = { 0 };
	OWNED_FD int directory =
		openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	strings names;

	if (directory < 0 || directory_list(&scratch, directory, &names) < 0)
		return false;
	EACH(entry, names)
		if (!tree_remove(directory, *entry))
			return false;
	return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}
