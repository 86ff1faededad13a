/*
 * What every command starts from, as the broker sends it. The paths in it are the caller's,
 * and are resolved inside the sandbox only.
 */
#include "guest/guest.h"
#include "ipc/builtin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

struct base base;
static struct arena lasting;

const char *base_resolve_directory(struct arena *arena, const char *directory, const char *from)
{
	const char *home = environment_get(base.env, "HOME");

	if (home && (streq(directory, "~") || text_after(directory, "~/")))
		return arena_format(arena, "%s%s", home, directory + 1);
	if (!*directory || *directory == '/')
		return *directory ? directory : from;
	return arena_format(arena, "%s/%s", streq(from, "/") ? "" : from, directory);
}

static void add_variables(pairs env)
{
	EACH(variable, env) {
		environment_set(&lasting, &base.env, variable->name, variable->value);
		if (streq(variable->name, NETWORK_VARIABLE) &&
		    streq(variable->value, network_names[NETWORK_PROXY]))
			network_add_variables(&lasting, &base.env);
	}
}

/* NULL if commands run as we do, or will fail for want of their user. */
static const struct account *choose_user(const char *user)
{
	static struct account account;

	base.user = arena_string(&lasting, text_or_empty(user));
	base.uid = getuid();
	if (!user || !users_look_up(&lasting, user, &account) || account.uid == getuid())
		return NULL;
	base.uid = account.uid;
	environment_set(&lasting, &base.env, "HOME",
			home_prepare(&lasting, &account, environment_get(base.env, "HOME")));
	return &account;
}

static void begin(const struct guest_begin *setup)
{
	if (!setup->is_build_step)
		hidden_restore();

	const struct account *account = choose_user(setup->user);

	base.is_build_step = setup->is_build_step;
	base.is_kept = setup->is_kept;
	base.has_data = setup->has_data;
	base.supervision = setup->supervision;
	/* The limit on locks is our tag, and the filter would refuse it. */
	EACH(ulimit, setup->ulimits)
		if (ulimit->resource != RLIMIT_LOCKS)
			*PUSH(&lasting, base.ulimits) = *ulimit;
	ports_listen_for_links(setup->links, setup->hosts);
	/* A step of a build must leave in the image only what it was asked to. */
	if (!setup->is_build_step)
		home_make_directory(base_resolve_directory(&lasting, "~", "/"), 0700, account);
	base.workdir =
		arena_string(&lasting, base_resolve_directory(&lasting, setup->workdir, "/"));
	/* As Docker does. A failure shows when a command cannot enter it. */
	home_make_directory(base.workdir, 0755, account);
	docker_begin(&lasting, &base.env, account);
	add_variables(setup->env);
}

/* Our own environment is the engine's and the broker's. */
void base_set_up(pairs image_variables)
{
	for (char **entry = environ; *entry; entry++)
		environment_put(&lasting, &base.env, *entry);
	add_variables(image_variables);
	base.end = clock_after(LONGEST_WAIT);
}

/* A mount goes if its point is removed on the host, and moves if that is renamed. */
static bool mounts_are_in_place(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = open(GUEST_RUN_DIR "/" GUEST_MOUNTS_FILE, O_RDONLY | O_CLOEXEC);
	char *rest = arena_read(&arena, fd, MIB, &(size_t){ 0 });

	while (rest && *rest) {
		char *line = strsep(&rest, "\n");
		uint64_t device = strtoull(line, &line, 10), inode = strtoull(line, &line, 10);
		struct stat st;

		if (!*line || stat(line + 1, &st) < 0 || st.st_dev != device || st.st_ino != inode)
			return false;
	}
	return rest != NULL;
}

static void send_opened(int channel, const char *path)
{
	OWNED_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	frame_send(channel, GUEST_VERSION, GUEST_OPEN, NULL, &(struct fds){ { fd }, fd >= 0 },
		   clock_after(SECOND));
}

/* With no answer, the broker takes it for unknown. */
static void send_ids(int channel, struct arena *arena, const char *user)
{
	struct account account;

	if (users_look_up(arena, user, &account))
		FRAME_SEND(channel, GUEST_VERSION, GUEST_WHO, guest_wire_ids,
			   (&(struct guest_ids){ account.uid, account.gid }), clock_after(SECOND));
}

bool base_answer(int channel, struct frame *frame)
{
	struct guest_begin setup = { 0 };
	const char *path = NULL, *user = NULL;

	if (!base.workdir && FRAME_READ(frame, GUEST_VERSION, GUEST_OPEN, wire_string, &path)) {
		send_opened(channel, path);
		return true;
	}
	if (!base.workdir && FRAME_READ(frame, GUEST_VERSION, GUEST_WHO, wire_string, &user)) {
		send_ids(channel, frame->body.arena, user);
		return true;
	}
	if (!base.workdir && frame_is(frame, GUEST_VERSION, GUEST_CHECK)) {
		if (mounts_are_in_place())
			frame_send(channel, GUEST_VERSION, GUEST_CHECK, NULL, NULL, clock_now());
		return true;
	}
	if (base.workdir ||
	    !FRAME_READ(frame, GUEST_VERSION, GUEST_BEGIN, guest_wire_begin, &setup))
		return false;
	begin(&setup);
	base.end = clock_after((int64_t)setup.lifetime + LIFETIME_SLACK);
	return true;
}
