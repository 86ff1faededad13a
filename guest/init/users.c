/* The sandbox's own accounts, for `--user`. Any command may have rewritten their files. */
#include "guest/guest.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum {
	FIELD_NAME,
	FIELD_ID = 2,
	FIELD_GID,
	FIELD_MEMBERS = FIELD_GID,
	FIELD_HOME = 5,
	FIELD_COUNT
};

struct row {
	char *fields[FIELD_COUNT];
};
typedef LIST(struct row) rows;

bool users_may_differ(void)
{
	static int known = -1;

	if (known < 0)
		known = prctl(PR_CAPBSET_READ, CAP_SETUID, 0, 0, 0) == 1;
	return known;
}

/* A FIFO in its place must not stall us. */
static rows read_rows(struct arena *arena, const char *path)
{
	OWNED_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	struct stat st;
	char *text = fstat(fd, &st) == 0 && S_ISREG(st.st_mode)
			     ? arena_read(arena, fd, 256 * KIB, &(size_t){ 0 })
			     : NULL;
	rows all = { 0 };

	for (char *line; (line = strsep(&text, "\n"));) {
		struct row row;

		for (size_t i = 0; i < FIELD_COUNT; i++)
			row.fields[i] = line ? strsep(&line, ":") : (char *)"";
		if (text_made_of(row.fields[FIELD_ID], DIGITS))
			*PUSH(arena, all) = row;
	}
	return all;
}

/* By name or by number. */
static const struct row *find(rows all, const char *word)
{
	EACH(row, all)
		if (streq(row->fields[text_made_of(word, DIGITS) ? FIELD_ID : FIELD_NAME], word))
			return row;
	return NULL;
}

static bool read_id(const struct row *row, const char *word, uint32_t *id)
{
	const char *digits = row ? row->fields[FIELD_ID] : streq(word, "root") ? "0" : word;

	*id = (uint32_t)strtoul(digits, NULL, 10);
	return text_made_of(digits, DIGITS) && strtoull(digits, NULL, 10) <= MAX_ENGINE_ID;
}

/* As in Docker: a number needs no account, and a group that is named is the only one. */
bool users_look_up(struct arena *arena, const char *text, struct account *account)
{
	char *group = arena_string(arena, text);
	const char *user = strsep(&group, ":");
	const rows groups = read_rows(arena, "/etc/group");
	const struct row *own = find(read_rows(arena, "/etc/passwd"), user);

	*account =
		(struct account){ .gid = own ? (gid_t)strtoul(own->fields[FIELD_GID], NULL, 10) : 0,
				  .home = own ? own->fields[FIELD_HOME] : "/" };
	if (!read_id(own, user, &account->uid) ||
	    (group && !read_id(find(groups, group), group, &account->gid)))
		return false;
	*PUSH(arena, account->groups) = account->gid;
	EACH(row, groups)
		for (char *members = own && !group ? row->fields[FIELD_MEMBERS] : NULL; members;)
			if (streq(strsep(&members, ","), own->fields[FIELD_NAME]))
				*PUSH(arena, account->groups) =
					(gid_t)strtoul(row->fields[FIELD_ID], NULL, 10);
	return true;
}

void users_choose(struct arena *arena, const char *text, struct spawn *spawn)
{
	struct account *account = arena_alloc(arena, sizeof *account);
	const char *user = text ? text : base.user;

	if (!*user)
		return;
	if (!users_look_up(arena, user, account))
		spawn->unknown_user = user;
	if (account->uid != base.uid)
		environment_set(arena, &spawn->env, "HOME", account->uid ? account->home : "/root");
	spawn->account = account;
}

const char *users_name_of(struct arena *arena, uid_t uid)
{
	const char *number = arena_format(arena, "%u", uid);
	const struct row *own = find(read_rows(arena, "/etc/passwd"), number);

	return own && !strchr(own->fields[FIELD_NAME], '\t') ? own->fields[FIELD_NAME] : number;
}
