#include "launcher/options/mounts.h"

#include "common/path.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/launcher.h"
#include "launcher/draft/renewal.h"
#include "launcher/options/workspace.h"
#include "launcher/options/worktree.h"
#include "launcher/requests/own_client.h"
#include "policy/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Without repeated or final slashes and "." components. ".." is left for the policy to refuse. */
static const char *tidy(const char *path)
{
	strings kept = { 0 };

	for (char *rest = arena_string(memory, path), *part; (part = strsep(&rest, "/"));)
		if (*part && !streq(part, "."))
			strings_add(memory, &kept, part);
	return format("%s%s", *path == '/' ? "/" : "", strings_join(memory, kept, "/"));
}

static const char *absolute(const char *path)
{
	char cwd[PATH_MAX];

	path = launcher_expand_home(path);
	return tidy(*path == '/' || !getcwd(cwd, sizeof cwd) ? path : format("%s/%s", cwd, path));
}

void mount_pin(struct mount *mount, bool may_be_missing)
{
	char canonical[PATH_MAX];
	struct stat st;

	/* Naming it as a directory first makes an automounter mount it. */
	stat(format("%s/.", mount->source), &st);
	if (!realpath(mount->source, canonical) || stat(canonical, &st) < 0) {
		/* What we cannot reach is the broker's to refuse, and to record. */
		if (errno == EACCES || may_be_missing)
			return;
		die(ERROR_MOUNT_MISSING,
		    "cannot mount %s: %s; create it first, or correct the path", mount->source,
		    strerror(errno));
	}
	if (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode) && !S_ISSOCK(st.st_mode) &&
	    !text_after(canonical, "/dev/"))
		die(ERROR_BAD_MOUNT, "%s is no directory, file or socket; mount one of those",
		    canonical);
	/*
	 * Its server would turn the sandbox away, but the sandbox could put another in its place.
	 */
	if (api_is_at(canonical))
		die(ERROR_MOUNT_FORBIDDEN,
		    "%s is or holds the socket of your Engine API, which no policy can allow; "
		    "mount another path",
		    canonical);
	mount->source = arena_string(memory, canonical);
	mount->device = st.st_dev;
	mount->inode = st.st_ino;
	mount->type = S_ISDIR(st.st_mode)    ? TYPE_DIRECTORY
		      : S_ISSOCK(st.st_mode) ? TYPE_SOCKET
					     : TYPE_FILE;
}

static void add(struct spec_request *spec, const char *source, const char *target,
		enum mount_kind kind, bool read_only)
{
	if (spec->mounts.n == MAX_MOUNTS)
		die(ERROR_TOO_LARGE, "more than %d mounts; mount a directory that holds several",
		    MAX_MOUNTS);

	struct mount *mount = PUSH(memory, spec->mounts);

	*mount = (struct mount){ source, tidy(target), .kind = kind, .read_only = read_only };
	if (mount_is_volume(mount))
		return;
	mount->source = absolute(source);
	mount_pin(mount, kind == MOUNT_WORKSPACE);
}

static bool taken(const struct spec_request *spec, const char *target)
{
	EACH(mount, spec->mounts)
		if (streq(mount->target, target))
			return true;
	return false;
}

/* Cuts `text` at the last colon that a destination follows, so a source may hold colons. */
static const char *cut_target(char *text)
{
	for (size_t at = strlen(text); at-- > 1;) {
		if (text[at] == ':' && (text[at + 1] == '/' || text[at + 1] == '~')) {
			text[at] = 0;
			return text + at + 1;
		}
	}
	return NULL;
}

const char *volume_target(const char *volume)
{
	char *target = (char *)cut_target(arena_string(memory, volume));

	return target ? tidy(strsep(&target, ":")) : "";
}

/* Docker's words for SELinux labels and for other systems' file sharing change nothing here. */
static bool read_mode(char *mode, bool *read_only)
{
	static const char *const needless[] = { "z",	      "Z",	 "cached",   "delegated",
						"consistent", "private", "rprivate", NULL };
	bool writable = false;

	for (const char *word; (word = strsep(&mode, ","));) {
		*read_only |= streq(word, "ro");
		writable |= streq(word, "rw");
		if (!streq(word, "ro") && !streq(word, "rw") && text_index(needless, word) < 0)
			return false;
	}
	return !(writable && *read_only);
}

/* Where a profile has no volumes, a bare name is a path from here, if there is one. */
static bool names_volume(const struct mount_options *options, const struct profile *profile,
			 const char *source)
{
	if (!name_fits_sandbox(source))
		return false;
	if (options->names_are_volumes)
		return true;
	if (!profile || !profile->volumes.count)
		return false;
	if (access(source, F_OK) == 0)
		text_say("warning: mounting the volume '%s', and not what has that name here; for "
			 "that, write ./%s",
			 source, source);
	return true;
}

static void add_volume(const struct mount_options *options, const struct profile *profile,
		       struct spec_request *spec, const char *volume)
{
	char *source = arena_string(memory, volume), *mode = (char *)cut_target(source);
	const char *target = strsep(&mode, ":");
	bool read_only = false;

	if (!target || !read_mode(mode, &read_only))
		die(ERROR_BAD_MOUNT,
		    "cannot read the mount '%.300s'; write SRC:DST or SRC:DST:ro, with an absolute "
		    "DST",
		    volume);

	const bool is_missing = name_fits_sandbox(source) && access(source, F_OK) < 0;

	add(spec, source, target,
	    names_volume(options, profile, source) || is_missing ? MOUNT_VOLUME : MOUNT_BIND,
	    read_only);
}

/* By default, a file in the caller's home goes to the same place in the sandbox's. */
static void add_credential_file(struct spec_request *spec, const char *file)
{
	char *source = arena_string(memory, file);
	const char *target = cut_target(source),
		   *in_home = text_after(absolute(source), format("%s/", absolute("~")));

	add(spec, source,
	    target    ? target
	    : in_home ? format("~/%s", in_home)
		      : absolute(source),
	    MOUNT_CREDENTIAL_FILE, true);
}

static void add_workspace(const struct mount_options *options, const char *root, const char *home,
			  struct spec_request *spec)
{
	const char *directory = workspace_directory(root, options->workspace);

	if (!options->dry_run)
		workspace_create(directory, options->workspace);
	if (!taken(spec, "/workspace"))
		add(spec, format("%s/workspace", directory), "/workspace", MOUNT_WORKSPACE, false);
	if (!taken(spec, home))
		add(spec, format("%s/home", directory), home, MOUNT_WORKSPACE, false);
}

static bool is_visible_at(const struct spec_request *spec, struct common_directory common)
{
	EACH(mount, spec->mounts) {
		const char *below = path_within(common.target, mount->target);

		if (below &&
		    (!*below || streq(format("%s/%s", mount->source, below), common.source)))
			return true;
	}
	return false;
}

/* One that the policy would refuse is left out, since the worktree's files are still of use. */
static void add_common_directories(const struct view *view, const struct profile *profile,
				   struct spec_request *spec)
{
	for (size_t i = 0, count = spec->mounts.n; i < count; i++) {
		const struct mount worktree = spec->mounts.v[i];
		const struct common_directory common =
			worktree.kind == MOUNT_BIND && worktree.type == TYPE_DIRECTORY
				? worktree_common_directory(worktree.source, worktree.target)
				: (struct common_directory){ 0 };
		struct spec judged = { .tmpfs = profile->tmpfs };
		struct problem problem;

		if (!common.source || is_visible_at(spec, common))
			continue;
		add(spec, common.source, common.target, MOUNT_BIND, worktree.read_only);
		if (judge_mounts(&(struct judge){ memory, &view->policy, &view->caller, profile,
						  &problem },
				 spec, &judged))
			continue;
		spec->mounts.n--;
		text_say("warning: git will not work in the linked worktree %s, which needs its "
			 "repository too: %s",
			 worktree.source, problem.message);
	}
}

/* The record would not say that a copy of a credential's file went into the sandbox. */
static bool may_copy(const struct view *view, const struct profile *profile, const char *path)
{
	struct spec_request probe = { 0 };
	struct spec judged = { 0 };

	add(&probe, path, "/workspace", MOUNT_BIND, true);
	if (!profile || !judge_mounts(&(struct judge){ memory, &view->policy, &view->caller,
						       profile, &(struct problem){ 0 } },
				      &probe, &judged))
		return false;
	EACH(mount, judged.mounts)
		if (mount->holds.n || mount->kind == MOUNT_CREDENTIAL_FILE)
			die(ERROR_MOUNT_NOT_ALLOWED,
			    "%s holds a credential's file, which no draft may copy; start in a "
			    "folder "
			    "beside that",
			    mount->source);
	return true;
}

static void add_draft(const struct mount_options *options, const struct view *view,
		      const struct profile *profile, struct spec_request *spec)
{
	if (taken(spec, "/workspace"))
		die(ERROR_BAD_MOUNT, "a draft goes to /workspace; mount the other somewhere else");
	/* A folder that the profile would not show is asked for as it is, and refused on record. */
	if (!may_copy(view, profile, ".")) {
		add(spec, ".", "/workspace", MOUNT_BIND, true);
		return;
	}

	const char *origin = absolute(".");
	const char *repository = worktree_common_directory(origin, "/workspace").source;
	struct draft draft =
		draft_named(workspace_root(profile, &view->caller,
					   options->workspace_root
						   ?: launcher_variable("TERMINAL_SANDBOX_DIR")),
			    options->draft);

	if (repository && !options->dry_run && (!draft.origin || options->renews_draft) &&
	    !may_copy(view, profile, repository)) {
		text_say(
			"warning: git will not work in the draft, since the profile does not allow "
			"mounting this worktree's repository %s",
			repository);
		repository = NULL;
	}
	if (!options->dry_run && options->renews_draft &&
	    streq(text_or_empty(draft.origin), origin))
		draft_renew(&draft, repository);
	if (!options->dry_run)
		draft_ensure(&draft, origin, repository);
	add(spec, draft.files, "/workspace", draft.origin ? MOUNT_BIND : MOUNT_WORKSPACE, false);
}

void mounts_resolve(const struct mount_options *options, const struct view *view,
		    const struct profile *profile, struct request *request)
{
	const struct caller *caller = &view->caller;
	struct spec_request *spec = &request->spec;

	EACH(volume, options->volumes)
		add_volume(options, profile, spec, *volume);
	EACH(bind, options->binds)
		add(spec, bind->source, bind->target, bind->kind, bind->read_only);
	EACH(file, options->credential_files)
		add_credential_file(spec, *file);
	EACH(socket, options->sockets)
		add(spec, *socket, absolute(*socket), MOUNT_SOCKET, false);
	if (options->draft)
		add_draft(options, view, profile, spec);
	if (options->cwd && !taken(spec, "/workspace"))
		add(spec, ".", "/workspace", MOUNT_BIND, false);
	if ((options->cwd || options->draft || options->workspace) && !*spec->workdir)
		spec->workdir = "/workspace";
	if (!profile)
		return;

	const char *home =
		policy_home(memory, caller, request_identity(spec, profile), spec->mounts);

	EACH(mount, spec->mounts)
		if (streq(mount->target, "~") || text_after(mount->target, "~/"))
			mount->target = format("%s%s", home, mount->target + 1);
	add_common_directories(view, profile, spec);
	if (options->workspace)
		add_workspace(options, workspace_root(profile, caller, options->workspace_root),
			      home, spec);
}
