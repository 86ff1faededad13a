/* A sandbox's /etc/hosts. The policy has judged every name in it. */
#include "broker/sandbox/layout.h"

#include "model/addresses.h"

static const char *hostname_of(struct arena *arena, const struct sandbox_info *sandbox)
{
	return sandbox->spec.options.hostname ? sandbox->spec.options.hostname
					      : arena_copy(arena, sandbox->id, SHORT_ID_LENGTH);
}

static bool is_wired(const struct join *join)
{
	return join && join->address & HOST_PART;
}

static void add_member(struct arena *arena, strings *lines, const struct sandbox_info *member,
		       const struct join *join)
{
	const char *kept = member->spec.options.kept;
	strings names = { 0 };

	strings_add(arena, &names, hostname_of(arena, member));
	strings_add_once(arena, &names,
			 name_within_parent(member->spec.options.parent, member->name));
	EACH(alias, join->aliases)
		strings_add_once(arena, &names, *alias);
	strings_add_once(arena, &names,
			 arena_copy(arena, kept ? kept : member->id, SHORT_ID_LENGTH));
	/* A line for each name, since musl reads no line of over 512 bytes. */
	EACH(name, names)
		strings_add(
			arena, lines,
			arena_format(arena, "%s\t%s\n", address_text(arena, join->address), *name));
}

/* Only `bridge` has a way to the host. */
static void add_named_hosts(struct arena *arena, strings *lines, const struct sandbox_info *sandbox)
{
	EACH(entry, sandbox->spec.options.hosts) {
		const char *address =
			streq(entry->value, HOST_GATEWAY) ? sandbox->gateway : entry->value;

		if (address)
			strings_add(arena, lines,
				    arena_format(arena, "%s\t%s\n", address, entry->name));
	}
	if (sandbox->gateway)
		strings_add(arena, lines,
			    arena_format(arena, "%s\thost.docker.internal\n", sandbox->gateway));
}

const char *layout_hosts(struct arena *arena, const struct sandbox_info *sandbox,
			 sandbox_infos live)
{
	strings lines = { 0 };
	bool has_address = false;

	add_named_hosts(arena, &lines, sandbox);
	EACH(own, sandbox->spec.options.joins) {
		has_address |= is_wired(own);
		EACH(other, live) {
			const struct join *theirs =
				joins_find(other->spec.options.joins, own->network);

			if (is_wired(own) && is_wired(theirs))
				add_member(arena, &lines, other, theirs);
		}
	}
	/* A server that binds to its host's name must be within its peers' reach. */
	return arena_format(
		arena, "127.0.0.1\tlocalhost%s%s\n::1\tlocalhost ip6-localhost ip6-loopback\n%s",
		has_address ? "" : " ", has_address ? "" : hostname_of(arena, sandbox),
		strings_join(arena, lines, ""));
}
