#include "launcher/output/describe.h"

#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/output/table.h"
#include "model/addresses.h"
#include "model/limits.h"
#include "policy/spec_json.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>

strings sandbox_credentials(const struct sandbox_info *info)
{
	return credentials_of(memory, info);
}

strings sandbox_reach(const struct spec *spec)
{
	const routes ports = spec->options.ports;
	const strings links = link_texts(spec->options.links);
	strings all = { 0 };

	if (spec->options.parent)
		strings_add(memory, &all, format("child of %.12s", spec->options.parent));
	if (spec->options.docker_socket)
		strings_add(memory, &all, "docker");
	/* A child's are on its parent's loopback, and not on this machine's. */
	EACH(route, ports)
		strings_add(memory, &all,
			    format("%s%s->%u", spec->options.parent ? "its " : "",
				   route_address(route), route->port));
	EACH(link, links)
		strings_add(memory, &all, format("link %s", *link));
	EACH(join, spec->options.joins)
		strings_add(memory, &all, format("network %s", join->network));
	return all;
}

void json_add_reach(json *object, const struct spec *spec)
{
	const routes ports = spec->options.ports;
	json *list = json_add_array(object, "ports");

	EACH(route, ports) {
		json *entry = json_add_object(list, NULL);

		json_add_number(entry, "port", route->port);
		json_add_text(entry, "local", route_address(route));
	}
	json_add_texts(object, "links", link_texts(spec->options.links));
	list = json_add_array(object, "joins");
	EACH(join, spec->options.joins) {
		json *entry = json_add_object(list, NULL);

		json_add_text(entry, "network", join->network);
		json_add_texts(entry, "aliases", join->aliases);
		if (join->address & HOST_PART)
			json_add_text(entry, "address", address_text(memory, join->address));
	}
}

json *sandbox_json(const struct sandbox_info *info)
{
	json *object = json_object_new_object();
	int64_t age = clock_wall() - info->created;

	json_add_text(object, "name", info->name);
	json_add_text(object, "id", info->id);
	json_add_number(object, "uid", info->owner.uid);
	json_add_text(object, "user", info->owner.name);
	json_add_text(object, "image", info->image);
	json_add_text(object, "profile", info->spec.profile);
	json_add_thousandths(object, "age", age < 0 ? 0 : (uint64_t)age);
	json_add_thousandths(object, "idle", (uint64_t)info->idle);
	json_add_thousandths(object, "left", info->left < 0 ? 0 : (uint64_t)info->left);
	json_add_number(object, "running", info->running);
	json_add_texts(object, "credentials", sandbox_credentials(info));
	json_add_spec(object, &info->spec);
	json_add_reach(object, &info->spec);
	json_add_bool(object, "disk_enforced", info->disk_enforced);
	if (info->spec.options.parent)
		json_add_text(object, "parent", info->spec.options.parent);
	if (info->spec.options.repos.n)
		json_add_texts(object, "repos", info->spec.options.repos);
	if (info->spec.options.docker_socket)
		json_add_bool(object, "docker_socket", true);

	json *approvals = info->approvals.n ? json_add_array(object, "approvals") : NULL;

	EACH(approval, info->approvals) {
		json *entry = json_add_object(approvals, NULL);

		json_add_text(entry, "host", approval->host);
		json_add_thousandths(
			entry, "left",
			(uint64_t)(approval->until - number_min(approval->until, clock_wall())));
	}
	return object;
}

const char *limits_text(const uint64_t limits[LIMIT_COUNT])
{
	strings parts = { 0 };

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (limits[limit])
			strings_add(memory, &parts,
				    format("%s %s", limit_names[limit],
					   limit_format(memory, limit, limits[limit])));
	return table_joined(parts);
}

const char *usage_text(const struct usage *usage)
{
	const uint64_t limits[LIMIT_COUNT] = {
		[LIMIT_CPUS] = usage->cpus, [LIMIT_MEMORY] = usage->memory
	};
	strings parts = { 0 };

	if (usage->sandboxes)
		strings_add(
			memory, &parts,
			format("sandboxes %s", limit_format(memory, LIMIT_PIDS, usage->sandboxes)));
	if (usage->cpus || usage->memory)
		strings_add(memory, &parts, limits_text(limits));
	return parts.n ? table_joined(parts) : "none";
}

void json_add_tmpfs(json *object, tmpfs_list list)
{
	json *array = json_add_array(object, "tmpfs");

	EACH(tmpfs, list) {
		json *entry = json_add_object(array, NULL);

		json_add_text(entry, "path", tmpfs->path);
		json_add_number(entry, "size", tmpfs->size);
		json_add_bool(entry, "exec", tmpfs->exec);
	}
}

void json_add_usage(json *object, const char *key, const struct usage *usage)
{
	json *added = json_add_object(object, key);

	json_add_number(added, "sandboxes", usage->sandboxes);
	json_add_thousandths(added, "cpus", usage->cpus);
	json_add_number(added, "memory", usage->memory);
}

const char *quota_text(const struct grant *grant)
{
	return grant->device_quota ? format("%s, devices %ju", usage_text(&grant->quota),
					    (uintmax_t)grant->device_quota)
				   : usage_text(&grant->quota);
}

void json_add_quota(json *object, const struct grant *grant)
{
	json_add_usage(object, "quota", &grant->quota);
	if (grant->device_quota)
		json_add_number(json_member(object, "quota", json_type_object), "devices",
				grant->device_quota);
}

bool account_look_up(const char *user, struct caller *caller)
{
	const struct passwd *account = text_made_of(user, DIGITS) && strlen(user) <= 10
					       ? getpwuid((uid_t)strtoul(user, NULL, 10))
					       : getpwnam(user);
	gid_t gids[MAX_GROUPS];
	int count = MAX_GROUPS;
	char home[PATH_MAX];

	if (!account)
		return false;
	*caller = (struct caller){
		account->pw_uid, account->pw_gid, arena_string(memory, account->pw_name),
		arena_string(memory, realpath(account->pw_dir, home) ? home : account->pw_dir)
	};
	getgrouplist(caller->name, caller->gid, gids, &count);
	for (int i = 0; i < count && i < MAX_GROUPS; i++) {
		const struct group *group = getgrgid(gids[i]);

		*PUSH(memory, caller->groups) =
			(struct group_name){ gids[i],
					     group ? arena_string(memory, group->gr_name) : "" };
	}
	return true;
}
