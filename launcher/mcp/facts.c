#include "launcher/mcp/facts.h"

#include "common/path.h"
#include "launcher/base/launcher.h"
#include "launcher/policy/egress_words.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/terminal/sandbox.h"

/* Clients cut a long description short. */
#define MOST_LISTED 20

static const char *some_of(strings all, const char *separator)
{
	return all.n <= MOST_LISTED
		       ? strings_join(memory, all, separator)
		       : format("%s%sand %zu more",
				strings_join(memory, (strings){ all.v, MOST_LISTED }, separator),
				separator, all.n - MOST_LISTED);
}

static const char *network_words(const struct spec *spec, const struct profile *profile)
{
	strings hosts = { 0 };

	switch (spec->network) {
	case NETWORK_NONE:
		return "none, so nothing can be downloaded.";
	case NETWORK_BRIDGE:
		return "open.";
	case NETWORK_PROXY:
		break;
	}
	EACH(line, profile->egress)
		strings_add(memory, &hosts, egress_words(*line));
	return format("only these hosts, with no proxy setting needed: %s. A note names any other "
		      "that a command tried.",
		      hosts.n ? some_of(hosts, ", ") : "none");
}

static const char *user_words(const struct spec *spec)
{
	if (spec->options.user || !identity_is_remapped(spec->identity))
		return "without root or sudo";
	return spec->identity == IDENTITY_ROOT ? "as root, so packages can be installed"
					       : "as the image's own user";
}

static const char *file_words(const struct spec *spec)
{
	strings mounts = { 0 };

	EACH(mount, spec->mounts)
		if (mount->kind != MOUNT_ANONYMOUS_VOLUME)
			strings_add(memory, &mounts,
				    mount->kind == MOUNT_BIND
					    ? format("%s (%sthe host's %s)", mount->target,
						     mount->read_only ? "read-only; " : "",
						     mount->source)
					    : format("%s%s", mount->target,
						     mount->read_only ? " (read-only)" : ""));
	return mounts.n ? format("these outlast the sandbox: %s. The host's others cannot be seen.",
				 some_of(mounts, ", "))
			: "none of the host's can be seen, and none outlasts the sandbox.";
}

static const char *variable_words(const struct terminal *terminal, const struct profile *profile)
{
	const struct forwarding forwarding = terminal_forwarding(terminal);
	const variables resolved = forward_resolve(&forwarding);
	strings names = { 0 };

	EACH(variable, resolved) {
		const struct held *held = held_named(profile->held, variable->name);

		if (held && (variable->value || *held->source))
			strings_add(memory, &names,
				    format("%s (a placeholder; use it as the real one, which is "
					   "put in on the way to its own hosts)",
					   variable->name));
		else if (variable->value)
			strings_add(memory, &names, variable->name);
	}
	return names.n ? some_of(names, ", ") : "none.";
}

const char *facts_of_sandbox(const struct terminal *terminal, uint64_t longest_timeout)
{
	struct decision decision = { 0 };
	struct problem problem;
	struct view view;

	if (!client_view(own_client(), terminal_name(terminal), &view, &problem))
		die_of(&problem);
	if (terminal->as_is && view.has_sandbox)
		decision = (struct decision){ .profile = view_profile(&view,
								      view.sandbox.spec.profile),
					      .image = view.sandbox.image,
					      .spec = view.sandbox.spec };
	if (!decision.profile) {
		struct request start = sandbox_request(terminal, &view);

		own_image_resolve(&start.spec, &view);
		if (!policy_decide(memory, &view.policy, &view.caller, &start, &decision, &problem))
			die_of(&problem);
	}

	const struct spec *spec = &decision.spec;
	uint64_t longest =
		longest_timeout ? longest_timeout : decision.profile->limits[LIMIT_TIMEOUT];
	uint64_t usual = longest_timeout ? longest_timeout
					 : task_limit(&terminal->config.settings[SETTING_TIMEOUT],
						      decision.profile, LIMIT_TIMEOUT);

	return format(
		"This sandbox: the image %s, %s, with %s of memory. After %s without a call or a "
		"job it is replaced. "
		"A new shell starts in %s, but an earlier session's may still be there, so run pwd "
		"or set reset.\n"
		"Network: %s\nFiles: %s\nThe user's variables: %s\nTimeout: %.10gs unless given%s.",
		decision.image, user_words(spec),
		limit_format(memory, LIMIT_MEMORY, spec->limits[LIMIT_MEMORY]),
		limit_format(memory, LIMIT_IDLE, spec->limits[LIMIT_IDLE]), spec->workdir,
		network_words(spec, decision.profile), file_words(spec),
		variable_words(terminal, decision.profile), (double)usual / SECOND,
		longest ? format(", and at most %.10gs", (double)longest / SECOND) : "");
}

const char *facts_place_of(const struct terminal *terminal, const char *path)
{
	const char *place = NULL;
	struct problem problem;
	struct view view;

	if (*path != '/' || text_after(path, "/workspace/") ||
	    !client_view(own_client(), terminal_name(terminal), &view, &problem))
		return NULL;

	const mount_list mounts = terminal->as_is && view.has_sandbox
					  ? view.sandbox.spec.mounts
					  : sandbox_request(terminal, &view).spec.mounts;

	EACH(mount, mounts) {
		const char *rest =
			mount->kind == MOUNT_BIND ? path_within(path, mount->source) : NULL;

		if (path_within(path, mount->target))
			return NULL;
		if (rest)
			place = format("%s%s%s", mount->target, *rest && *rest != '/' ? "/" : "",
				       rest);
	}
	return place;
}
