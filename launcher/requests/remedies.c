/*
 * The decision stops at its first refusal. So a copy of the profile is widened to allow that one
 * thing, and asked again. Each line that is advised has so been seen to work.
 */
#include "launcher/requests/remedies.h"

#include "launcher/base/launcher.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/user.h"
#include "model/limits.h"
#include "policy/egress/judge.h"
#include "policy/image.h"
#include "policy/judge.h"
#include "policy/load/cdi.h"
#include "policy/load/host_lists.h"
#include "policy/names.h"

#define MOST_REFUSALS 32

/* A list or a map of the profile, and what is to be added to it. */
struct addition {
	const char *key;
	bool is_map;
	strings entries;
};

struct trial {
	struct view view;
	struct request request;
	struct profile *profile;
	LIST(struct addition) additions;
};

/* A list that can be added to without changing the original. */
#define COPY(list)                                                                                 \
	({                                                                                         \
		__typeof__(list) copy_ = { 0 };                                                    \
		EACH(item_, list)                                                                  \
			*PUSH(memory, copy_) = *item_;                                             \
		copy_;                                                                             \
	})

/* JSON's strings are YAML's too. */
static const char *quoted(const char *text)
{
	OWNED_JSON json *value = json_text(text);

	return arena_string(memory,
			    json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
}

/* With no entry, `key` is a whole line. */
static bool advise(struct trial *trial, const char *key, bool is_map, const char *entry)
{
	struct addition *found = NULL;

	EACH(addition, trial->additions)
		if (streq(addition->key, key))
			found = addition;
	if (!found)
		*(found = PUSH(memory, trial->additions)) = (struct addition){ key, is_map };
	if (entry)
		strings_add_once(memory, &found->entries, entry);
	return true;
}

static bool add_word(struct trial *trial, const char *key, strings *list, const char *word)
{
	if (!*word || strings_have(*list, word))
		return false;
	/* A profile may have these by default, and a list that is written replaces the default. */
	if (streq(key, "user") || streq(key, "network"))
		EACH(earlier, *list)
			advise(trial, key, false, *earlier);
	*list = COPY(*list);
	strings_add(memory, list, word);
	/* A line that ends in a bare [alpine] would pass for one with an error's code. */
	return advise(trial, key, false,
		      text_made_of(word, LETTERS "_") && !streq(key, "images") ? word
									       : quoted(word));
}

static bool raise_limit(struct trial *trial, const char *name)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
		uint64_t asked = limit == LIMIT_TIMEOUT ? trial->request.command.timeout
							: trial->request.spec.limits[limit];

		if (!streq(limit_names[limit], name) || asked <= trial->profile->limits[limit])
			continue;
		trial->profile->limits[limit] = asked;
		return advise(trial, "limits", true,
			      format("%s: %s", name, limit_format(memory, limit, asked)));
	}
	return false;
}

/* The hosts of keys that nearly every agent has. Only the administrator knows any other's. */
static const char *hosts_of(const char *name)
{
	static const struct pair known[] = {
		{ "ANTHROPIC_API_KEY", "api.anthropic.com" },
		{ "OPENAI_API_KEY", "api.openai.com" },
		{ "GEMINI_API_KEY", "generativelanguage.googleapis.com" },
		{ "HF_TOKEN", "huggingface.co" },
		{ "NPM_TOKEN", "registry.npmjs.org" },
	};
	const char *host = pairs_value((pairs){ (struct pair *)known, ARRAY_LEN(known) }, name);

	return *host ? host : "ITS-HOST";
}

static bool allow_variable(struct trial *trial, const char *name)
{
	struct profile *profile = trial->profile;

	if (!name_is_of_a_secret(name) && !name_signs_requests(name))
		return add_word(trial, "env.plain", &profile->plain, name);
	profile->credentials = COPY(profile->credentials);
	strings_add(memory, &profile->credentials, name);
	add_word(trial, "network", &profile->networks, network_names[NETWORK_PROXY]);
	/*
	 * Rules for one host add up, so a bare name would lift the limits of an entry that it has.
	 */
	if (!egress_names_exactly(egress_rules_read(memory, profile->egress), hosts_of(name)))
		advise(trial, "egress", false, hosts_of(name));
	if (name_signs_requests(name))
		return advise(trial, "env.held", true,
			      "AWS_ACCESS_KEY_ID: {hosts: [ITS-HOST], aws: {secret: "
			      "AWS_SECRET_ACCESS_KEY, "
			      "session: AWS_SESSION_TOKEN}}");
	return advise(trial, "env.held", true, format("%s: {hosts: [%s]}", name, hosts_of(name)));
}

static bool allow_first_variable(struct trial *trial)
{
	const variables lists[] = { trial->request.spec.env, trial->request.command.env };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		EACH(variable, lists[i])
			if (profile_variable_kind(trial->profile, variable->name) ==
			    VARIABLE_DROPPED)
				return allow_variable(trial, variable->name);
	return false;
}

static bool is_allowed(const struct trial *trial, const struct profile *profile,
		       struct mount *mount)
{
	const struct judge judge = { memory, &trial->view.policy, &trial->view.caller, profile,
				     &(struct problem){ 0 } };

	return judge_mounts(&judge, &(struct spec_request){ .mounts = { mount, 1 } },
			    &(struct spec){ 0 });
}

static bool allow_mount(struct trial *trial, struct mount *mount)
{
	struct profile wider = *trial->profile;
	strings *list = mount->kind == MOUNT_SOCKET	       ? &wider.sockets
			: mount->kind == MOUNT_CREDENTIAL_FILE ? &wider.credential_files
							       : NULL;
	const char *entry = quoted(mount->source);

	if (list) {
		*list = COPY(*list);
		strings_add(memory, list, mount->source);
	} else {
		wider.mounts = COPY(wider.mounts);
		*PUSH(memory, wider.mounts) =
			(struct mount_rule){ mount->source, !mount->read_only };
		entry = format("{path: %s, access: %s}", entry, mount->read_only ? "ro" : "rw");
	}
	/* No policy gives a child a mount that its parent lacks. */
	if (launcher_is_inside() || !is_allowed(trial, &wider, mount))
		return false;
	*trial->profile = wider;
	return advise(trial,
		      !list		       ? "mounts"
		      : list == &wider.sockets ? "sockets"
					       : "credential_files",
		      false, entry);
}

/* One that no line can allow is left out, so that the rest can still be judged. */
static bool pass_first_mount(struct trial *trial)
{
	struct spec_request *spec = &trial->request.spec;

	EACH(mount, spec->mounts) {
		if (mount_is_volume(mount) || is_allowed(trial, trial->profile, mount))
			continue;
		if (!allow_mount(trial, mount))
			memmove(mount, mount + 1,
				(size_t)(spec->mounts.v + --spec->mounts.n - mount) *
					sizeof *mount);
		return true;
	}
	return false;
}

static bool allow_first_device(struct trial *trial)
{
	EACH(name, trial->request.spec.options.devices)
		if (!device_matches(trial->profile->devices, *name))
			return add_word(trial, "devices", &trial->profile->devices, *name);
	return !trial->profile->devices.n &&
	       add_word(trial, "devices", &trial->profile->devices, "nvidia.com/gpu=*");
}

/* False if nothing more can be found out. */
static bool get_past(struct trial *trial, const struct problem *refusal, const char *image)
{
	struct profile *profile = trial->profile;
	const struct request *request = &trial->request;
	const char *base = text_or_empty(request->spec.options.base);

	switch (refusal->code) {
	case ERROR_IMAGE_NOT_ALLOWED:
		return add_word(trial, "images", &profile->images, *base ? base : image);
	case ERROR_USER_NOT_ALLOWED:
		return text_index(identity_names, request->spec.identity) >= 0 &&
		       add_word(trial, "user", &profile->identities, request->spec.identity);
	case ERROR_NETWORK_NOT_ALLOWED:
		return text_index(network_names, request->spec.network) >= 0 &&
		       add_word(trial, "network", &profile->networks, request->spec.network);
	case ERROR_LIMIT_EXCEEDED:
		return raise_limit(trial, strrchr(refusal->rule, '.') + 1);
	case ERROR_ENV_NOT_ALLOWED:
		return text_ends_with(refusal->rule, ".env") && allow_first_variable(trial);
	case ERROR_MOUNT_NOT_ALLOWED:
	case ERROR_MOUNT_READ_ONLY:
	case ERROR_MOUNT_FORBIDDEN:
		return pass_first_mount(trial);
	case ERROR_DEVICE_NOT_ALLOWED:
		return allow_first_device(trial);
	case ERROR_DOCKER_NOT_ALLOWED:
		profile->docker_socket = true;
		return advise(trial, "docker_socket: true", false, NULL);
	case ERROR_PORTS_NOT_ALLOWED:
		profile->ports = true;
		return advise(trial, "ports: true", false, NULL);
	case ERROR_VOLUMES_NOT_ALLOWED:
		profile->volumes.count = 1;
		return advise(trial, "volumes: {count: 20, size: 50g}", false, NULL);
	case ERROR_NETWORKS_NOT_ALLOWED:
		profile->own_networks = 1;
		return advise(trial, "networks: 10", false, NULL);
	case ERROR_STOPPED_NOT_ALLOWED:
		profile->stopped.count = 1;
		return advise(trial, "stopped: {count: 50, keep: 7d}", false, NULL);
	case ERROR_OWN_IMAGES_NOT_ALLOWED:
		profile->own_images.count = 1;
		return advise(trial, "own_images: {count: 10, size: 20g}", false, NULL);
	default:
		return false;
	}
}

static bool reaches(const struct profile *profile, const char *host)
{
	return !egress_judge_host(egress_rules_read(memory, profile->egress), host, 443);
}

static void allow_download(struct trial *trial, const char *name)
{
	const bool is_list = text_index(host_list_names, name) >= 0;

	if (reaches(trial->profile, is_list ? *host_list(name) : name))
		return;
	advise(trial, "egress", false,
	       format("{%s: %s, methods: [GET, HEAD]}", is_list ? "include" : "host", name));
}

static void allow_needs(struct trial *trial, const struct needs *needs)
{
	struct profile *profile = trial->profile;

	EACH(image, needs->images)
		if (!image_is_allowed(text_or_empty(image_in_full(*image)), profile->images))
			add_word(trial, "images", &profile->images, *image);
	if (needs->builds && !profile_remapped_identity(profile))
		add_word(trial, "user", &profile->identities, identity_names[IDENTITY_ROOT]);
	if (needs->builds && !profile->own_images.count)
		advise(trial, "own_images: {count: 10, size: 20g}", false, NULL);
	if (needs->held_hosts.n || needs->downloads.n)
		add_word(trial, "network", &profile->networks, network_names[NETWORK_PROXY]);
	EACH(host, needs->held_hosts)
		if (!reaches(profile, *host))
			advise(trial, "egress", false, *host);
	EACH(name, needs->downloads)
		allow_download(trial, *name);
	if (!needs->held || held_named(profile->held, needs->held))
		return;
	advise(trial, "env.held", true,
	       format("%s: {hosts: [%s], exclusive: true}", needs->held,
		      strings_join(memory, needs->held_hosts, ", ")));
	profile->credentials = COPY(profile->credentials);
	strings_add(memory, &profile->credentials, needs->held);
}

/* The keys under `env` come last, so that they share their heading. */
static strings lines_of(const struct trial *trial)
{
	strings lines = { 0 }, env = { 0 };

	EACH(addition, trial->additions) {
		const char *inner = text_after(addition->key, "env.");
		const char *entries = strings_join(memory, addition->entries, ", ");

		strings_add(memory, inner ? &env : &lines,
			    !*entries ? addition->key
				      : format(addition->is_map ? "%s: {%s}" : "%s: [%s]",
					       inner ? inner : addition->key, entries));
	}
	if (env.n)
		strings_add(memory, &lines, format("env: {%s}", strings_join(memory, env, ", ")));
	return lines;
}

struct remedies remedies_for(const struct view *view, const struct request *request)
{
	return remedies_with(view, request, &(struct needs){ 0 });
}

struct remedies remedies_with(const struct view *view, const struct request *request,
			      const struct needs *needs)
{
	struct trial trial = { *view, *request };
	struct remedies remedies = { 0 };
	struct decision decision;
	struct problem refusal;

	trial.view.policy.profiles = COPY(trial.view.policy.profiles);
	trial.request.spec.mounts = COPY(trial.request.spec.mounts);
	if ((trial.profile = (struct profile *)view_profile(&trial.view, request->spec.profile)))
		allow_needs(&trial, needs);
	while (remedies.refusals.n < MOST_REFUSALS &&
	       !policy_decide(memory, &trial.view.policy, &view->caller, &trial.request, &decision,
			      &refusal)) {
		*PUSH(memory, remedies.refusals) = refusal;
		trial.profile = (struct profile *)decision.profile; /* one of our copies */
		if (!trial.profile || !get_past(&trial, &refusal, request->spec.image))
			break;
	}
	remedies.lines = lines_of(&trial);
	remedies.profile = trial.profile ? trial.profile->name : "";
	return remedies;
}

strings remedies_text(const struct remedies *remedies)
{
	strings text = { 0 };

	for (size_t i = 1; i < remedies->refusals.n; i++)
		strings_add(memory, &text,
			    format("also: %s", problem_text(&remedies->refusals.v[i])));
	if (remedies->lines.n)
		strings_add(memory, &text,
			    format("to allow it, the administrator adds these to profile '%s':",
				   remedies->profile));
	EACH(line, remedies->lines)
		strings_add(memory, &text, format("  %s", *line));
	return text;
}

void remedies_blame_devices(const struct profile *profile, struct problem *problem)
{
	struct broker_status status = { 0 };

	if (!client_status(own_client(), &status, &(struct problem){ 0 }))
		return;

	const struct inventory inventory = cdi_read(memory, status.engine.cdi_folders);

	EACH(device, inventory.devices)
		if (device->adds_groups && device_matches(profile->devices, device->name))
			problem_set(problem, ERROR_WRONG_IDENTITY, "%.500s " CDI_ADDS_GROUPS,
				    device->adds_groups);
}
