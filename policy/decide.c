/*
 * From (caller, request) to a filled-in sandbox and command, or a denial. The broker's call is
 * binding, and the launcher makes the same one. All of the request is the caller's own claim.
 */
#include "model/limits.h"
#include "policy/image.h"
#include "policy/judge.h"
#include "policy/names.h"

#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>

/* Below these, the engine or the guest cannot start. */
static const uint64_t least[LIMIT_COUNT] = {
	[LIMIT_CPUS] = 10, [LIMIT_MEMORY] = LEAST_MEMORY, [LIMIT_PIDS] = 8
};

void judge_cite(const struct judge *judge, const char *key)
{
	if (judge->profile)
		snprintf(judge->problem->rule, sizeof judge->problem->rule, "profiles.%s.%s",
			 judge->profile->name, key);
	else
		snprintf(judge->problem->rule, sizeof judge->problem->rule, "%s", key);
}

static bool choose_profile(struct judge *judge, const char *asked, struct decision *decision)
{
	const struct caller *caller = judge->caller;
	const struct grant *grant = policy_grant(judge->policy, caller);

	/* As `caller`, those ids would be the host's root inside the sandbox. */
	if (caller->uid == 0 || caller->gid == 0 || caller_in_group(caller, "0"))
		return problem_fail(
			judge->problem, ERROR_ROOT_CALLER,
			"no sandbox is made for uid 0 or for a member of group 0; run this as "
			"an ordinary user");
	if (!grant || !grant->profiles.n)
		return judge_deny(
			judge, "grants", ERROR_NO_GRANT,
			"the policy grants %s nothing; ask the administrator for a grant, or "
			"log in again if you have just joined a group",
			caller->name);
	if (*asked && !strings_have(grant->profiles, asked))
		return judge_deny(
			judge, "grants", ERROR_PROFILE_NOT_ALLOWED,
			"%s has no grant of profile '%.128s': only the first grant that matches "
			"counts, and that is number %u, on line %u of the policy; choose from: %s",
			caller->name, asked, grant->number, grant->line,
			strings_join(judge->arena, grant->profiles, ", "));
	decision->grant = grant;
	decision->profile = judge->profile =
		policy_profile(judge->policy, *asked ? asked : grant->profiles.v[0]);
	return judge->profile ||
	       problem_fail(judge->problem, ERROR_BAD_POLICY,
			    "a granted profile is missing; tell the administrator");
}

static bool judge_own_images(const struct judge *judge)
{
	return judge->profile->own_images.count ||
	       judge_deny(judge, "own_images", ERROR_OWN_IMAGES_NOT_ALLOWED,
			  "profile '%s' allows no own images; choose another profile, or "
			  "ask the administrator",
			  judge->profile->name);
}

/* An image of the caller's own is judged by its `base`. gangway-images checks that this is true. */
static bool judge_image(const struct judge *judge, const char *asked, const char *base,
			struct decision *decision)
{
	struct image_ref image, pattern;

	if (base && !judge_own_images(judge))
		return false;
	if (!image_parse(judge->arena, asked, false, &image))
		return problem_fail(
			judge->problem, ERROR_BAD_IMAGE,
			"'%.300s' is not an image name; write one such as debian:12, in lower "
			"case, and not an image ID",
			asked);
	decision->image = image_name(judge->arena, &image);
	EACH(text, judge->profile->images) {
		if ((!base || image_parse(judge->arena, base, false, &image)) &&
		    image_parse(judge->arena, *text, true, &pattern) &&
		    image_match(&pattern, &image)) {
			decision->image_rule = *text;
			return true;
		}
	}
	return judge_deny(judge, "images", ERROR_IMAGE_NOT_ALLOWED,
			  "profile '%s' does not allow the image %.300s%s; choose from: %s",
			  judge->profile->name, base ? base : decision->image,
			  base ? ", which yours was made from" : "",
			  strings_join(judge->arena, judge->profile->images, ", "));
}

/* Turns a word into its place in `all`, if the profile lists it. No word means the first listed. */
static bool choose(const struct judge *judge, const char *key, enum error denial, strings allowed,
		   const char *word, const char *const *all, uint32_t *chosen)
{
	if (!*word && allowed.n)
		word = allowed.v[0];

	int index = text_index(all, word);

	if (index < 0 || !strings_have(allowed, word))
		return judge_deny(judge, key, denial,
				  "profile '%s' does not allow %s '%.64s'; choose from: %s",
				  judge->profile->name, key, word,
				  strings_join(judge->arena, allowed, ", "));
	*chosen = (uint32_t)index;
	return true;
}

static bool judge_identity_and_network(const struct judge *judge, const struct spec_request *asked,
				       struct spec *spec)
{
	const struct profile *profile = judge->profile;

	return choose(judge, "user", ERROR_USER_NOT_ALLOWED, profile->identities, asked->identity,
		      identity_names, &spec->identity) &&
	       choose(judge, "network", ERROR_NETWORK_NOT_ALLOWED, profile->networks,
		      asked->network, network_names, &spec->network);
}

/* A limit that was not asked for is the profile's. A ceiling of 0 is no bound. */
static bool judge_limit(const struct judge *judge, enum limit limit, uint64_t *value)
{
	uint64_t ceiling = judge->profile->limits[limit];
	const char *name = limit_names[limit];
	struct arena *arena = judge->arena;

	/* A running sandbox's deadlines can still be brought forward. */
	if (!*value || (judge->running && limit > LIMIT_TIMEOUT && ceiling && *value > ceiling))
		*value = ceiling;
	if (ceiling && *value > ceiling)
		return judge_deny(judge, arena_format(arena, "limits.%s", name),
				  ERROR_LIMIT_EXCEEDED,
				  "profile '%s' allows %s up to %s, not %s; ask for that or less",
				  judge->profile->name, name, limit_format(arena, limit, ceiling),
				  limit_format(arena, limit, *value));
	if (*value < least[limit])
		return problem_fail(judge->problem, ERROR_BAD_LIMIT,
				    "no sandbox can start with %s %s; ask for at least %s", name,
				    limit_format(arena, limit, *value),
				    limit_format(arena, limit, least[limit]));
	return *value <= INT64_MAX / 2 || problem_fail(judge->problem, ERROR_BAD_LIMIT,
						       "%s is out of range; ask for less", name);
}

static bool judge_limits(const struct judge *judge, struct spec *spec)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (limit != LIMIT_TIMEOUT && !judge_limit(judge, limit, &spec->limits[limit]))
			return false;
	spec->limits[LIMIT_TIMEOUT] = 0; /* belongs to each command */
	if (!spec->shm_size)
		spec->shm_size = 64 * MIB;
	return spec->shm_size <= 64 * MIB || spec->shm_size <= spec->limits[LIMIT_MEMORY] ||
	       judge_deny(judge, "limits.memory", ERROR_LIMIT_EXCEEDED,
			  "/dev/shm cannot be larger than the sandbox's memory; ask for less");
}

/* SETUID brings KILL, so that the guest can end other users' processes. It allows that anyway. */
static uint64_t with_kill(uint64_t mask)
{
	return mask >> CAP_SETUID & 1 ? mask | 1U << CAP_KILL : mask;
}

uint64_t policy_capabilities(const struct profile *profile, enum identity identity)
{
	switch (identity) {
	case IDENTITY_ROOT:
		return with_kill(profile->capabilities);
	case IDENTITY_IMAGE: /* the guest needs these two to become the image's user */
		return with_kill(profile->capabilities | 1U << CAP_SETUID | 1U << CAP_SETGID);
	case IDENTITY_CALLER:
		break; /* outside a user namespace, they would be the host's own */
	}
	return 0;
}

static bool judge_privileges(const struct judge *judge, const struct spec_request *asked,
			     struct spec *spec)
{
	const struct profile *profile = judge->profile;
	uint64_t allowed = policy_capabilities(profile, spec->identity);

	spec->capabilities = asked->exact_capabilities ? with_kill(asked->capabilities) : allowed;
	if (spec->capabilities & ~allowed)
		return judge_deny(
			judge, "capabilities", ERROR_CAPABILITY_NOT_ALLOWED,
			"profile '%s' does not give '%s' those capabilities; ask for fewer",
			profile->name, identity_names[spec->identity]);
	if (judge->running && profile->read_only_root && !asked->read_only_root)
		return judge_deny(judge, "read_only_root", ERROR_ROOT_NOT_WRITABLE,
				  "profile '%s' now has a read-only root; start a new sandbox",
				  profile->name);
	spec->read_only_root = asked->read_only_root || profile->read_only_root;
	return true;
}

/* The sandbox gets every tmpfs of the profile. A request can only make one smaller or noexec. */
static bool judge_tmpfs(const struct judge *judge, tmpfs_list asked, tmpfs_list *allowed)
{
	EACH(tmpfs, judge->profile->tmpfs)
		*PUSH(judge->arena, *allowed) = *tmpfs;
	EACH(wanted, asked) {
		struct tmpfs *ceiling = NULL;

		EACH(tmpfs, *allowed)
			if (streq(tmpfs->path, wanted->path))
				ceiling = tmpfs;
		if (!ceiling || !wanted->size || wanted->size > ceiling->size ||
		    (wanted->exec && !ceiling->exec))
			return judge_deny(judge, "tmpfs", ERROR_TMPFS_NOT_ALLOWED,
					  "profile '%s' does not allow that tmpfs at %.300s; see "
					  "'gangway policy show' for those that it does",
					  judge->profile->name, wanted->path);
		*ceiling = *wanted;
	}
	return true;
}

const char *policy_home(struct arena *arena, const struct caller *caller, enum identity identity,
			mount_list mounts)
{
	const char *name = caller->name;
	/* Harnesses written for Docker mount the home there, whoever runs. */
	bool at_root = identity_is_remapped(identity) || mounts_have_target(mounts, "/root");

	return at_root ? "/root"
		       : arena_format(arena, "/home/%s", name_fits_sandbox(name) ? name : "user");
}

/* What the caller may word freely is kept and recorded, so it has a bound. */
static bool judge_form(const struct judge *judge, const struct request *request)
{
	const struct spec_request *spec = &request->spec;
	const struct command *command = &request->command;
	struct spec_options options = spec->options;
	const text_places places = options_texts(judge->arena, &options);
	size_t size = strlen(text_or_empty(command->job)) + strlen(text_or_empty(command->user)) +
		      strlen(text_or_empty(command->linked_from));

	EACH(label, spec->labels)
		size += strlen(label->name) + strlen(label->value);
	EACH(place, places)
		size += strlen(**place);
	EACH(word, command->check)
		size += strlen(*word) + 1;
	EACH(note, spec->narrowed)
		size += strlen(*note);
	if (!judge->running && spec->env.n + request->command.env.n > MAX_VARIABLES)
		return problem_fail(judge->problem, ERROR_TOO_LARGE,
				    "more than %d variables; send fewer", MAX_VARIABLES);
	if (size > 16 * KIB || spec->labels.n > MAX_LIST_ITEMS || spec->mounts.n > MAX_MOUNTS)
		return problem_fail(
			judge->problem, ERROR_TOO_LARGE,
			"a sandbox takes %d mounts, and %d labels of 16 KiB in all; use fewer",
			MAX_MOUNTS, MAX_LIST_ITEMS);
	if (*request->name && !name_fits_sandbox(request->name))
		return problem_fail(
			judge->problem, ERROR_BAD_NAME,
			"'%.200s' cannot name a sandbox; use up to %d letters, digits, '_', "
			"'.' and '-', with a letter or digit first",
			request->name, MAX_NAME_LENGTH);
	if (strlen(spec->workdir) >= PATH_MAX || strlen(request->command.workdir) >= PATH_MAX)
		return problem_fail(
			judge->problem, ERROR_TOO_LARGE,
			"the working directory is over 4095 bytes; choose a shorter one");
	return !*request->context || streq(request->context, "gateway") ||
	       problem_fail(judge->problem, ERROR_BAD_REQUEST,
			    "the only context is 'gateway'; use that or none");
}

static bool judge_sandbox(const struct judge *judge, const struct spec_request *asked,
			  struct spec *spec)
{
	/*
	 * The mounts, the tmpfs and the variables start empty: each gets in only by being judged.
	 */
	*spec = (struct spec){ judge->profile->name,	 asked->image,
			       asked->workdir,		 .shm_size = asked->shm_size,
			       .labels = asked->labels,	 .narrowed = asked->narrowed,
			       .options = asked->options };
	memcpy(spec->limits, asked->limits, sizeof spec->limits);
	return judge_identity_and_network(judge, asked, spec) && judge_limits(judge, spec) &&
	       judge_privileges(judge, asked, spec) &&
	       judge_tmpfs(judge, asked->tmpfs, &spec->tmpfs) &&
	       judge_variables(judge, spec->network, asked->env, &spec->env) &&
	       judge_mounts(judge, asked, spec);
}

/*
 * A spare holds no device and no credential, nor a file or socket of one. It must last for any
 * taker.
 */
static bool judge_spare(const struct judge *judge, struct spec *spec)
{
	bool allowed = judge->profile->spares && !options_need_share(&spec->options) &&
		       !spec->options.docker_socket;

	EACH(mount, spec->mounts)
		allowed &= (mount->kind == MOUNT_BIND || mount->kind == MOUNT_WORKSPACE) &&
			   !mount->holds.n;
	if (!spec->limits[LIMIT_IDLE] || spec->limits[LIMIT_IDLE] > SPARE_IDLE)
		spec->limits[LIMIT_IDLE] = SPARE_IDLE;
	spec->limits[LIMIT_LIFETIME] = judge->profile->limits[LIMIT_LIFETIME] + 2 * SPARE_IDLE;
	return allowed ||
	       judge_deny(judge, "spares", ERROR_NOT_PERMITTED, "this sandbox can have no spare");
}

bool policy_decide(struct arena *arena, const struct policy *policy, const struct caller *caller,
		   const struct request *request, struct decision *decision,
		   struct problem *problem)
{
	struct judge judge = { arena, policy, caller, .problem = problem,
			       .running = request->operation == OP_EXEC };
	const struct spec_request *asked = &request->spec;

	*decision = (struct decision){ .command = request->command };
	if (!choose_profile(&judge, asked->profile, decision) || !judge_form(&judge, request) ||
	    !judge_options(&judge, request) ||
	    (asked->options.is_build_step && !judge_own_images(&judge)) ||
	    !judge_image(&judge, asked->image, asked->options.base, decision) ||
	    !judge_sandbox(&judge, asked, &decision->spec) ||
	    (request->operation == OP_PREPARE && !judge_spare(&judge, &decision->spec)))
		return false;
	/* Root can write anywhere in its own files anyway. */
	if (identity_is_remapped(decision->spec.identity) && asked->options.is_build_step)
		decision->spec.tmpfs.n = 0;
	decision->home = policy_home(arena, caller, decision->spec.identity, decision->spec.mounts);
	judge.running = false; /* the command is new, even in a running sandbox */
	/* A builtin runs no program, and may wait for a job as long as that lasts. */
	if (request->command.flags & COMMAND_BUILTIN)
		decision->command.timeout = 0;
	else if (!judge_limit(&judge, LIMIT_TIMEOUT, &decision->command.timeout))
		return false;
	return judge_variables(&judge, decision->spec.network, request->command.env,
			       &decision->command.env) &&
	       judge_held_values(&judge, request, decision) &&
	       judge_protection(&judge, &request->protection, decision);
}

bool policy_decide_image(struct arena *arena, const struct policy *policy,
			 const struct caller *caller, const struct image_request *request,
			 struct decision *decision, struct problem *problem)
{
	struct judge judge = { arena, policy, caller, .problem = problem };

	*decision = (struct decision){ 0 };
	return choose_profile(&judge, request->profile, decision) &&
	       judge_image(&judge, request->name, request->base, decision);
}

bool policy_decide_create(struct arena *arena, const struct policy *policy,
			  const struct caller *caller, const struct create_request *request,
			  struct decision *decision, struct problem *problem)
{
	struct judge judge = { arena, policy, caller, .problem = problem };

	*decision = (struct decision){ 0 };
	return choose_profile(&judge, request->profile, decision) && judge_create(&judge, request);
}

bool policy_decide_save(struct arena *arena, const struct policy *policy,
			const struct caller *caller, const struct spec *running,
			struct decision *decision, struct problem *problem)
{
	const struct request no_command = { OP_EXEC, "", "", .spec = spec_as_request(running),
					    .command.workdir = "" };

	if (!policy_decide(arena, policy, caller, &no_command, decision, problem) ||
	    !judge_own_images(&(struct judge){ arena, policy, caller, decision->profile, problem }))
		return false;
	/* The files of any other sandbox belong to ids of the host's. */
	return identity_is_remapped(running->identity) ||
	       problem_fail(
		       problem, ERROR_USER_NOT_ALLOWED, "only a root sandbox can be saved; %s",
		       strings_have(decision->profile->identities, identity_names[IDENTITY_ROOT])
			       ? "start one with --user root"
			       : "ask the administrator for a profile with 'root' "
				 "among its users");
}
