/* For membership.c. Each doubt counts as "cannot tell", which stops no sandbox. */
#include "helpers/accounts/sources.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stdio.h>

/* A group's entry holds all of its members. */
#define ENTRY_ROOM (4 * MIB)

/* A file without root in it is being rewritten. */
enum listing local_account(const struct caller *owner)
{
	FILE *file = fopen("/etc/passwd", "re");
	bool whole = false, listed = false;

	if (!file)
		return UNREADABLE;
	for (const struct passwd *account; (account = fgetpwent(file));) {
		whole |= account->pw_uid == 0;
		listed |= account->pw_uid == owner->uid && streq(account->pw_name, owner->name);
	}
	whole &= !ferror(file);
	fclose(file);
	return listed ? LISTED : whole ? UNLISTED : UNREADABLE;
}

enum listing local_membership(const struct caller *owner, uint32_t gid)
{
	FILE *file = fopen("/etc/group", "re");
	bool whole = false, listed = false;

	if (!file)
		return UNREADABLE;
	for (const struct group *group; (group = fgetgrent(file));) {
		whole |= group->gr_gid == 0;
		listed |= group->gr_gid == gid &&
			  text_index((const char *const *)group->gr_mem, owner->name) >= 0;
	}
	whole &= !ferror(file);
	fclose(file);
	return listed ? LISTED : whole ? UNLISTED : UNREADABLE;
}

static const char *read_text(struct arena *arena, const char *path)
{
	OWNED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : arena_read(arena, fd, 64 * MIB, &(size_t){ 0 });
}

/* These read files on this machine, and so are never down. */
static bool is_local(struct arena *arena, const char *source)
{
	static const char *const local[] = { "files",	 "systemd", "db",	  "extrausers",
					     "altfiles", "cache",   "mymachines", NULL };
	const char *accounts = streq(source, "compat") ? read_text(arena, "/etc/passwd") : NULL;

	/* A line that starts with '+' brings NIS in. */
	return accounts ? !strstr(accounts, "\n+") : text_index(local, source) >= 0;
}

/* Those of a database, such as "passwd:". False if there is no telling. */
static bool add_sources(struct arena *arena, const char *database, bool local_too, strings *sources)
{
	const char *text = read_text(arena, "/etc/nsswitch.conf");

	if (!text)
		return errno == ENOENT;
	for (char *rest = arena_string(arena, text), *line; (line = strsep(&rest, "\n"));) {
		line[strcspn(line, "#")] = 0;

		char *words = (char *)text_after(line + strspn(line, " \t"), database);

		/* The actions in brackets have '=' or '!' or a bracket, or are in capitals. */
		for (const char *word; (word = strsep(&words, " \t\r"));)
			if (text_made_of(word, LOWER_CASE DIGITS "_-") &&
			    (local_too || !is_local(arena, word)))
				strings_add_once(arena, sources, word);
	}
	return true;
}

static void *module_of(struct arena *arena, const char *source)
{
	return dlopen(arena_format(arena, "libnss_%s.so.2", source), RTLD_LAZY);
}

bool sources_list(struct arena *arena, strings *loaded, strings *absent)
{
	strings sources = { 0 };

	if (!add_sources(arena, "passwd:", true, &sources) ||
	    !add_sources(arena, "group:", true, &sources))
		return false;
	EACH(source, sources) {
		bool loads = module_of(arena, *source) != NULL;

		/*
		 * Any other failure, such as a library that it needs, is of one that is installed.
		 */
		if (!loads &&
		    !text_after(dlerror(),
				arena_format(arena, "libnss_%s.so.2: cannot open", *source)))
			return false;
		strings_add(arena, loads ? loaded : absent, *source);
	}
	return true;
}

/* NULL where the source is listed but not installed, and so holds nobody. */
static void *function_of(struct arena *arena, const char *source, const char *name)
{
	void *module = module_of(arena, source);

	return module ? dlsym(module, arena_format(arena, "_nss_%s_%s", source, name)) : NULL;
}

static bool names_a_group(nss_getgrgid_r *look_up, const struct caller *owner, char *room)
{
	struct group group;
	int error;

	EACH(own, owner->groups)
		if (look_up(own->gid, &group, room, ENTRY_ROOM, &error) == NSS_STATUS_SUCCESS)
			return true;
	return false;
}

/* sssd says "not found" even while it is stopped, so only a name is proof of life. */
bool directories_answer(struct arena *arena, const struct caller *owner)
{
	char *room = arena_alloc(arena, ENTRY_ROOM);
	strings sources = { 0 };

	if (!add_sources(arena, "passwd:", false, &sources) ||
	    !add_sources(arena, "group:", false, &sources))
		return false;
	EACH(source, sources) {
		nss_getgrgid_r *look_up =
			(nss_getgrgid_r *)function_of(arena, *source, "getgrgid_r");

		if (look_up && !names_a_group(look_up, owner, room))
			return false;
	}
	return true;
}

bool directories_deny_account(struct arena *arena, const struct caller *owner)
{
	char *room = arena_alloc(arena, ENTRY_ROOM);
	strings sources = { 0 };
	struct passwd account;
	int error;

	if (!add_sources(arena, "passwd:", false, &sources))
		return false;
	EACH(source, sources) {
		nss_getpwnam_r *look_up =
			(nss_getpwnam_r *)function_of(arena, *source, "getpwnam_r");

		if (look_up &&
		    look_up(owner->name, &account, room, ENTRY_ROOM, &error) != NSS_STATUS_NOTFOUND)
			return false;
	}
	return true;
}
