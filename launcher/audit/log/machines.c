#include "launcher/audit/log/machines.h"

#include "common/directory.h"
#include "launcher/base/launcher.h"
#include "policy/names.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Enough for COLLECTOR/MACHINE/var/log/gangway. */
#define MOST_DEPTH 4

struct place {
	const char *directory, *folder; /* the second is what the collector calls it */
	const char *claimed, *key;	/* by its files, or empty */
	bool has_live_file;
	struct stat st;
};
typedef LIST(struct place) places;

static const char *start_of(const char *directory, const char *name)
{
	OWNED_FD int fd = open(format("%s/%s", directory, name), O_RDONLY | O_CLOEXEC);
	char start[KIB];
	ssize_t n = read(fd, start, sizeof start);

	return n > 0 ? arena_copy(memory, start, (size_t)n) : "";
}

static const char *stated_name(const char *directory)
{
	static const char member[] = "\"machine\":\"";
	const char *found = strstr(start_of(directory, LIVE_NAME), member);
	const char *name = found ? arena_copy(memory, found + strlen(member),
					      strcspn(found + strlen(member), "\""))
				 : "";

	return name_fits_sandbox(name) ? name : "";
}

static void add_place(places *found, const char *directory, const char *folder, bool has_live_file)
{
	struct place place = { directory, folder, stated_name(directory),
			       launcher_trim(start_of(directory, KEY_NAME)), has_live_file };

	if (stat(directory, &place.st) < 0)
		log_unreadable(directory, "");
	EACH(other, *found)
		if (other->st.st_dev == place.st.st_dev && other->st.st_ino == place.st.st_ino)
			return;
	*PUSH(memory, *found) = place;
}

/* Returns whether any log lies in or below it. */
static bool explore(places *found, const char *directory, const char *folder, int depth)
{
	OWNED_FD int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool is_log = false, holds_logs = false;
	strings names, empty = { 0 };
	struct stat st;

	if (fd < 0 || (errno = -directory_list(memory, fd, &names)))
		log_unreadable(directory, "");
	EACH(name, names)
		is_log |= streq(*name, LIVE_NAME) || streq(*name, KEY_NAME) ||
			  log_name_is_older(*name);
	if (is_log) {
		add_place(found, directory, folder, strings_have(names, LIVE_NAME));
		return true;
	}
	EACH(name, names) {
		const char *below = format("%s/%s", directory, *name);

		if (depth == MOST_DEPTH || **name == '.' || streq(*name, "lost+found") ||
		    fstatat(fd, *name, &st, 0) < 0 || !S_ISDIR(st.st_mode))
			continue;
		if (explore(found, below, depth ? folder : *name, depth + 1))
			holds_logs = true;
		else if (!depth)
			strings_add(memory, &empty, below);
	}
	/* A machine whose log has not arrived must not pass for one with nothing to tell. */
	EACH(path, empty)
		if (holds_logs)
			text_say("warning: %s holds no audit log, so nothing of it is covered",
				 *path);
	return holds_logs;
}

/* An archive has its machine's key, and no live file. */
static const struct place *home_of(places found, const struct place *place)
{
	const struct place *first = NULL;

	if (place->has_live_file || !*place->key)
		return place;
	EACH(other, found) {
		if (!streq(other->key, place->key))
			continue;
		if (other->has_live_file)
			return other;
		first = first ? first : other;
	}
	return first;
}

/* A log can claim any name, so one that two of them claim is given to neither. */
static const char *name_of(places found, const struct place *place)
{
	const char *choices[] = { place->claimed, place->folder };

	for (size_t i = 0; i < ARRAY_LEN(choices); i++) {
		bool taken = !*choices[i];

		EACH(other, found)
			taken |= other != place && home_of(found, other) == other &&
				 (streq(other->claimed, choices[i]) ||
				  streq(other->folder, choices[i]));
		if (!taken)
			return choices[i];
	}
	return place->directory;
}

machines machines_in(strings directories)
{
	machines all = { 0 };
	places found = { 0 };
	struct rlimit files;

	/* Each machine keeps two open. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if (!directories.n)
		strings_add(memory, &directories, DEFAULT_LOG_DIR);
	EACH(directory, directories) {
		const char *folder = basename(arena_string(memory, *directory));

		/* Whoever reads it will say that its log is missing. */
		if (!explore(&found, *directory, folder, 0))
			add_place(&found, *directory, folder, false);
	}
	EACH(place, found) {
		struct machine machine = { .number = all.n };

		if (home_of(found, place) != place)
			continue;
		machine.name = name_of(found, place);
		strings_add(memory, &machine.directories, place->directory);
		EACH(other, found)
			if (other != place && home_of(found, other) == place)
				strings_add(memory, &machine.directories, other->directory);
		*PUSH(memory, all) = machine;
	}
	EACH(machine, all)
		machine->is_one_of_several = all.n > 1;
	return all;
}
