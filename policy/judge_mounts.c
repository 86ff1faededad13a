/*
 * Which host paths may be mounted, and where, for decide.c. Only the caller's strings are judged
 * here. The mounter then makes sure that each leads to the file that was meant.
 */
#include "common/path.h"
#include "common/text.h"
#include "policy/judge.h"
#include "policy/path_pattern.h"

#include <stdlib.h>

static const char *reserved_path(const struct policy *policy, const char *source)
{
	EACH(path, policy->reserved)
		if (paths_overlap(source, *path))
			return *path;
	return NULL;
}

/*
 * Whether a pattern names the source, or a directory above it. Those that lie inside it are noted,
 * so that the record shows a credential which came in with its directory.
 */
static bool listed(const struct judge *judge, strings patterns, struct mount *mount)
{
	bool found = false;

	EACH(pattern, patterns) {
		enum relation relation = path_relation(mount->source, *pattern, judge->caller);

		found |= relation >= PATH_EQUAL;
		if (relation == PATH_ABOVE && mount->type == TYPE_DIRECTORY)
			strings_add(judge->arena, &mount->holds,
				    path_expand(judge->arena, *pattern, judge->caller));
	}
	return found;
}

static bool judge_by_rules(const struct judge *judge, struct mount *mount)
{
	const struct profile *profile = judge->profile;
	bool readable = false, writable = false;

	if (path_relation(mount->source, profile->workspace_root, judge->caller) == PATH_BELOW)
		readable = writable = true;
	/* An exception in one rule holds against every other. */
	EACH(rule, profile->mounts) {
		bool covers = path_relation(mount->source, rule->path, judge->caller) >= PATH_EQUAL;

		readable |= covers;
		writable |= covers && rule->writable;
		EACH(except, rule->except)
			if (path_relation(mount->source, *except, judge->caller) != UNRELATED)
				return judge_deny(
					judge, "mounts", ERROR_MOUNT_NOT_ALLOWED,
					"%s is or holds %s, which profile '%s' excepts; mount "
					"only the parts beside it",
					mount->source, *except, profile->name);
	}
	if (!readable)
		return judge_deny(
			judge, "mounts", ERROR_MOUNT_NOT_ALLOWED,
			"profile '%s' does not allow mounting %s; see 'gangway policy show' "
			"for the paths that it does",
			profile->name, mount->source);
	if (!writable && !mount->read_only)
		return judge_deny(
			judge, "mounts", ERROR_MOUNT_READ_ONLY,
			"profile '%s' allows %s read-only; add :ro, as in -v SOURCE:TARGET:ro",
			profile->name, mount->source);
	return true;
}

/* The policy settles a mount's kind: a listed credential is one, however it was asked for. */
static bool judge_source(const struct judge *judge, struct mount *mount)
{
	const struct profile *profile = judge->profile;
	const char *source = mount->source, *reserved;

	if (!path_is_canonical(source))
		return problem_fail(
			judge->problem, ERROR_BAD_MOUNT,
			"'%.300s' is not a canonical path; give an absolute one with no '..'",
			source);
	if ((reserved = reserved_path(judge->policy, source)))
		return problem_fail(
			judge->problem, ERROR_MOUNT_FORBIDDEN,
			"%s is, holds or lies in %s, which no policy can allow; mount another path",
			source, reserved);

	bool credential = listed(judge, profile->credential_files, mount);
	bool socket = listed(judge, profile->sockets, mount);

	if (credential && mount->kind != MOUNT_SOCKET) {
		if (judge->running && !mount->read_only)
			return judge_deny(
				judge, "credential_files", ERROR_MOUNT_READ_ONLY,
				"%s is now a credential file, and so read-only; start a new "
				"sandbox",
				source);
		mount->kind = MOUNT_CREDENTIAL_FILE;
		mount->read_only = true;
		return mount->type != TYPE_SOCKET ||
		       problem_fail(judge->problem, ERROR_BAD_MOUNT, "%s is a socket; use --socket",
				    source);
	}
	if (socket && mount->kind != MOUNT_CREDENTIAL_FILE) {
		mount->kind = MOUNT_SOCKET;
		return mount->type == TYPE_SOCKET ||
		       problem_fail(judge->problem, ERROR_BAD_MOUNT,
				    "%s is not a socket; start what listens there first", source);
	}
	if (mount_is_credential(mount)) {
		const char *key = mount->kind == MOUNT_SOCKET ? "sockets" : "credential_files";

		return judge_deny(
			judge, key, ERROR_MOUNT_NOT_ALLOWED,
			"profile '%s' does not list %s; ask the administrator to add it under %s",
			profile->name, source, key);
	}
	return judge_by_rules(judge, mount);
}

static bool judge_target(const struct judge *judge, const struct spec *spec,
			 const struct mount *mount)
{
	const char *target = mount->target;

	/* The engine is told in JSON, which has no way to spell other bytes. */
	if (!path_is_mountable(target) || !streq(target, text_printable(judge->arena, target)))
		return problem_fail(
			judge->problem, ERROR_BAD_MOUNT,
			"nothing can be mounted at '%.300s'; choose a printable absolute path "
			"other than /, /etc, /etc/hostname and /var, outside /proc, /sys, /dev "
			"and " GUEST_DIR,
			target);
	EACH(tmpfs, spec->tmpfs)
		if (path_below(tmpfs->path, target))
			return problem_fail(
				judge->problem, ERROR_BAD_MOUNT,
				"%s lies above the tmpfs at %s; choose another destination", target,
				tmpfs->path);
	EACH(other, spec->mounts) {
		if (other != mount && streq(other->target, target))
			return problem_fail(judge->problem, ERROR_BAD_MOUNT,
					    "two mounts have the destination %s; remove one",
					    target);
		if (other->type != TYPE_DIRECTORY && path_below(target, other->target))
			return problem_fail(
				judge->problem, ERROR_BAD_MOUNT,
				"%s lies under %s, which is not a directory; choose another "
				"destination",
				target, other->target);
	}
	return true;
}

static int by_target(const void *a, const void *b)
{
	return strcmp(((const struct mount *)a)->target, ((const struct mount *)b)->target);
}

bool judge_mounts(const struct judge *judge, const struct spec_request *asked, struct spec *allowed)
{
	EACH(mount, asked->mounts) {
		struct mount *judged = PUSH(judge->arena, allowed->mounts);

		*judged = *mount;
		judged->holds = (strings){ 0 };
		if (!(mount_is_volume(mount) ? judge_volume : judge_source)(judge, judged))
			return false;
	}
	if (allowed->mounts.n > 1)
		qsort(allowed->mounts.v, allowed->mounts.n, sizeof *allowed->mounts.v, by_target);
	EACH(mount, allowed->mounts)
		if (!judge_target(judge, allowed, mount))
			return false;
	return true;
}
