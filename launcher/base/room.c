#include "launcher/base/room.h"

#include "common/path.h"
#include "launcher/base/launcher.h"

#include <errno.h>
#include <libgen.h>
#include <sys/statvfs.h>

int64_t room_at(const char *path)
{
	struct statvfs fs;

	for (char *place = arena_string(memory, path); statvfs(place, &fs) < 0;
	     place = dirname(place))
		if (errno != EACCES || *place != '/' || !place[1])
			return -1;
	return fs.f_files && !fs.f_favail ? 0 : (int64_t)(fs.f_bavail * fs.f_frsize);
}

const char *room_engine_path(const char *data_root)
{
	/* Our two units bind the second path over the first, for the engine alone. */
	static const struct pair hidden[] = {
		{ "/run/gangway-engine/data", "/var/lib/gangway-engine" },
		{ "/var/lib/docker", "/var/lib/docker-private" },
	};

	for (size_t i = 0; i < ARRAY_LEN(hidden); i++)
		if (path_below(data_root, hidden[i].name) && access(hidden[i].value, F_OK) == 0)
			return hidden[i].value;
	return data_root;
}
