/* Account names come from a directory service, so one that could break a line is replaced. */
#include "broker/sandbox/layout.h"

#include "model/allocation.h"

#include "ipc/builtin.h"
#include "ipc/guest_network.h"

/* apt would switch to its own user, which root here has no capability for. */
#define APT_AS_ROOT "APT::Sandbox::User \"root\";\n"
#define PROXY_FILES 3

/* Not all digits: the runtime would take such a name for the id that it spells. */
static const char *safe_name(struct arena *arena, const char *name, const char *kind, uint32_t id)
{
	return *name && !strpbrk(name, ":,\n") && !text_made_of(name, DIGITS)
		       ? name
		       : arena_format(arena, "%s%u", kind, id);
}

/* The policy allows no line break in a destination. */
static const char *mounts_file(struct arena *arena, const struct spec *spec)
{
	strings lines = { 0 };

	EACH(mount, spec->mounts)
		strings_add(arena, &lines,
			    arena_format(arena, "%ju %ju %s\n", (uintmax_t)mount->device,
					 (uintmax_t)mount->inode, mount->target));
	return strings_join(arena, lines, "");
}

pairs layout_guest_files(struct arena *arena, const struct sandbox_info *info)
{
	const struct spec_options *options = &info->spec.options;
	const struct caller *owner = &info->owner;
	const char *user = safe_name(arena, owner->name, "user", owner->uid);
	strings groups = { 0 };

	EACH(group, owner->groups)
		if (group->gid <= MAX_ENGINE_ID)
			strings_add(arena, &groups,
				    arena_format(arena, "%s:x:%u:%s\n",
						 safe_name(arena, group->name, "group", group->gid),
						 group->gid, user));

	const struct pair files[] = {
		{ "passwd", arena_format(arena,
					 "root:x:0:0:root:/root:/bin/sh\n"
					 "%s:x:%u:%u:%s:%s:/bin/sh\n"
					 "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
					 user, owner->uid, owner->gid, user, info->home) },
		{ "group", arena_format(arena, "root:x:0:\ntty:x:5:\n%snogroup:x:65534:\n",
					strings_join(arena, groups, "")) },
		{ HOSTS_FILE, layout_hosts(arena, info, (sandbox_infos){ 0 }) },
		{ "apt.conf", APT_AS_ROOT },
		{ GUEST_MOUNTS_FILE, mounts_file(arena, &info->spec) },
		/*
		 * The rest are for the network `proxy`. wget and apt read their roots from no
		 * variable.
		 */
		/*
		 * With no search line, what follows a dot in the host's name would be a domain.
		 * With one, some C libraries ask twice.
		 */
		{ "resolv.conf", strchr(text_or_empty(options->hostname), '.')
					 ? "nameserver " PROXY_ADDRESS_TEXT "\nsearch .\n"
					 : "nameserver " PROXY_ADDRESS_TEXT "\n" },
		{ GUEST_WGET_FILE, "ca_certificate = " GUEST_BUNDLE "\n" },
		{ GUEST_APT_FILE, APT_AS_ROOT "Acquire::https::CAInfo \"" GUEST_BUNDLE "\";\n" },
	};

	pairs all = { 0 };

	for (size_t i = 0;
	     i < ARRAY_LEN(files) - (info->spec.network == NETWORK_PROXY ? 0 : PROXY_FILES); i++)
		*PUSH(arena, all) = files[i];
	if (options->is_build_step && !info->spec.mounts.n)
		*PUSH(arena, all) = (struct pair){ GUEST_BUILD_FILE, "" };
	/* By this, root finds an allocation's sandboxes while the broker is down. */
	if (options->allocation)
		*PUSH(arena, all) = (struct pair){ GUEST_ALLOCATION_FILE, options->allocation };
	return all;
}
