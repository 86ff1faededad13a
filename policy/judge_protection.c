/* A request's covers, and the secrets that its launcher found in files, for decide.c. */
#include "common/path.h"
#include "policy/judge.h"
#include "policy/names.h"

/* No variable has a colon in its name, so an exposed secret cannot pass for a forwarded one. */
#define EXPOSED_PREFIX "file:"

static bool malformed(struct problem *problem)
{
	return problem_fail(problem, ERROR_BAD_REQUEST,
			    "the request's guard, covers or secrets are malformed; use the gangway "
			    "that came with this broker");
}

static bool is_whole(const struct variable *found)
{
	return name_fits_variable(found->name) && found->value;
}

static struct variable as_exposed(struct arena *arena, const struct variable *found)
{
	return (struct variable){ arena_format(arena, EXPOSED_PREFIX "%s", found->name),
				  found->value, .kind = VARIABLE_CREDENTIAL, .path = found->path };
}

bool policy_expose(struct arena *arena, variables found, variables *exposed,
		   struct problem *problem)
{
	EACH(secret, found) {
		if (!is_whole(secret))
			return malformed(problem);
		*PUSH(arena, *exposed) = as_exposed(arena, secret);
	}
	return true;
}

static bool lies_in_a_mount(const struct spec *spec, const char *target)
{
	EACH(mount, spec->mounts)
		if (path_within(target, mount->target))
			return true;
	return false;
}

static bool covers_fit(const struct spec *spec, cover_list asked)
{
	size_t size = 0;

	EACH(cover, asked) {
		if (!path_is_canonical(cover->target) || !lies_in_a_mount(spec, cover->target) ||
		    (cover->text && cover->type != TYPE_FILE))
			return false;
		/*
		 * A cover copies the mounts below it, so nested ones would double them each time.
		 */
		for (const struct cover *earlier = asked.v; earlier < cover; earlier++)
			if (paths_overlap(earlier->target, cover->target))
				return false;
		size += cover->text ? strlen(cover->text) : 0;
	}
	return size <= MAX_COVER_TEXT;
}

/* The administrator's value is given only to those who ask for it by name. */
static bool may_hold(const struct judge *judge, const struct spec *spec,
		     const struct variable *found)
{
	const struct held *held = held_named(judge->profile->held, found->name);

	return held && !*held->source && spec->network == NETWORK_PROXY &&
	       held_value_fits(found->value);
}

bool judge_protection(const struct judge *judge, const struct protection *asked,
		      struct decision *decision)
{
	if (!covers_fit(&decision->spec, asked->covers) ||
	    (asked->guard && strlen(asked->guard) > MAX_GUARD_ADDRESS))
		return malformed(judge->problem);
	EACH(secret, asked->secrets) {
		bool is_held = secret->kind == VARIABLE_HELD;

		if (!is_whole(secret))
			return malformed(judge->problem);
		if (is_held && !may_hold(judge, &decision->spec, secret))
			return judge_deny(judge, "env.held", ERROR_POLICY_CHANGED,
					  "profile '%s' no longer holds %s; try again",
					  judge->profile->name, secret->name);
		*PUSH(judge->arena, decision->file_secrets) =
			is_held ? *secret : as_exposed(judge->arena, secret);
	}
	return true;
}
