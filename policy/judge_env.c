/* Which variables may cross, for decide.c. No kind that a request claims lets more cross. */
#include "model/placeholder.h"
#include "policy/judge.h"
#include "policy/names.h"

enum variable_kind profile_variable_kind(const struct profile *profile, const char *name)
{
	if (held_named(profile->held, name))
		return VARIABLE_HELD;
	if (strings_have(profile->credentials, name))
		return VARIABLE_CREDENTIAL;
	/* Under whichever heading it is listed, a secret is redacted and reported as one. */
	if (strings_have(profile->plain, name))
		return name_is_of_a_secret(name) ? VARIABLE_CREDENTIAL : VARIABLE_PLAIN;
	if (profile->unlisted == UNLISTED_RECORD)
		return name_is_of_a_secret(name) || name_ends_in_password(name)
			       ? VARIABLE_CREDENTIAL
			       : VARIABLE_PLAIN;
	if (name_has_secret_word(name) || name_is_provider_setting(name))
		return VARIABLE_DROPPED;
	EACH(pattern, profile->plain)
		if (pattern_match(*pattern, name))
			return VARIABLE_PLAIN;
	return VARIABLE_DROPPED;
}

bool profile_may_be_secret(const struct profile *profile, const char *name)
{
	return !profile || profile_variable_kind(profile, name) != VARIABLE_PLAIN;
}

bool profile_sets(const struct profile *profile, const char *name)
{
	EACH(pair, profile->set)
		if (streq(pair->name, name))
			return true;
	return false;
}

/* `had` is the kind that an earlier policy gave it, in a running sandbox or a waiting command. */
static bool judge_held(const struct judge *judge, enum network network, enum variable_kind had,
		       struct variable *variable)
{
	const char *name = variable->name, *profile = judge->profile->name;

	if (had == VARIABLE_CREDENTIAL || (judge->running && had != VARIABLE_HELD))
		return judge_deny(
			judge, "env.held", ERROR_ENV_NOT_ALLOWED,
			"profile '%s' now holds %s, which was to enter the sandbox; start anew",
			profile, name);
	/* With no network, its placeholder is of as much use as its value would be. */
	if (network != NETWORK_PROXY && network != NETWORK_NONE)
		return judge_deny(judge, "env.held", ERROR_ENV_NOT_ALLOWED,
				  "profile '%s' holds %s in the proxy; start the sandbox with "
				  "--network proxy, or leave it out",
				  profile, name);
	/* The administrator's value is the broker's to add. The caller's own goes nowhere. */
	if (*held_named(judge->profile->held, name)->source)
		*variable = (struct variable){ name, NULL, SOURCE_POLICY, VARIABLE_HELD };
	return !variable->value || held_value_fits(variable->value) ||
	       problem_fail(judge->problem, ERROR_BAD_VALUE,
			    "%s cannot go in a header; give one line of at most 8 KiB", name);
}

static const char *remedy_for(const char *name)
{
	if (name_signs_requests(name))
		return "hold AWS_ACCESS_KEY_ID under env.held, with its hosts and 'aws'";
	if (name_is_of_a_secret(name))
		return "hold it under env.held, with its hosts; only one that must enter the "
		       "sandbox goes under env.credentials";
	return name_has_secret_word(name) || name_is_provider_setting(name)
		       ? "list that exact name under env.plain, since no pattern matches it"
		       : "list it under env.plain, or under env.held if it is a secret";
}

static bool judge_variable(const struct judge *judge, enum network network,
			   struct variable *variable)
{
	const struct profile *profile = judge->profile;
	const char *name = variable->name;
	enum variable_kind had = variable->kind;

	/* A bad name is not repeated: it may be a value in the wrong place. */
	if (!name_fits_variable(name))
		return problem_fail(
			judge->problem, ERROR_BAD_ENV_NAME,
			"a variable's name is not valid; use up to 255 letters, digits and "
			"'_', with no digit first");
	if (variable->value && strlen(variable->value) > MAX_VALUE_SIZE)
		return problem_fail(
			judge->problem, ERROR_TOO_LARGE,
			"the value of %s is over 127 KiB; pass it as a file or on stdin", name);
	variable->kind = profile_variable_kind(profile, name);
	if (variable->kind == VARIABLE_HELD)
		return judge_held(judge, network, had, variable);
	/* The broker looks for no shapes of secrets, so a launcher says which of these look secret.
	 */
	if (profile->unlisted == UNLISTED_RECORD && had == VARIABLE_CREDENTIAL)
		variable->kind = had;
	/* It is too late to drop what a running sandbox has, or a waiting command was granted. */
	if (variable->kind == VARIABLE_DROPPED &&
	    (profile->unlisted != UNLISTED_DROP || judge->running || variable_is_secret(had)))
		return judge_deny(judge, "env", ERROR_ENV_NOT_ALLOWED,
				  "profile '%s' does not let %s through; leave it out, or ask the "
				  "administrator to %s",
				  profile->name, name, remedy_for(name));
	/* What the administrator sets, a caller cannot override. */
	if (profile_sets(profile, name))
		variable->kind = VARIABLE_DROPPED;
	if (!variable_enters_sandbox(variable->kind))
		variable->value = NULL;
	return true;
}

bool judge_variables(const struct judge *judge, enum network network, variables asked,
		     variables *allowed)
{
	strings names = { 0 };

	*allowed = (variables){ 0 };
	if (asked.n > MAX_VARIABLES)
		return problem_fail(judge->problem, ERROR_TOO_LARGE,
				    "more than %d variables; send fewer", MAX_VARIABLES);
	EACH(variable, asked) {
		struct variable *judged = PUSH(judge->arena, *allowed);

		*judged = *variable;
		if (!judge_variable(judge, network, judged))
			return false;
		strings_add(judge->arena, &names, judged->name);
	}
	/* Of two variables with one name, the record would not say which the command got. */
	strings_sort(names);
	for (size_t i = 1; i < names.n; i++)
		if (streq(names.v[i - 1], names.v[i]))
			return problem_fail(judge->problem, ERROR_BAD_REQUEST,
					    "%s is sent twice; send it once", names.v[i]);
	return true;
}

static bool variables_carry(const struct profile *profile, variables env, const char *text)
{
	EACH(variable, env)
		if (variable->value && strstr(variable->value, text) &&
		    variable_enters_sandbox(profile_variable_kind(profile, variable->name)))
			return true;
	return false;
}

bool policy_request_carries(const struct profile *profile, const struct request *request,
			    const char *text)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct command *command = &request->command;
	struct spec_options options = request->spec.options;
	const text_places places = options_texts(&scratch, &options);
	const char *others[] = { request->name,	      request->spec.workdir, command->workdir,
				 command->entrypoint, command->job,	     command->user };

	/* A sandbox gives its children placeholders, which are no secret. */
	if (strlen(text) < SHORTEST_TYPED_VALUE || strstr(text, PLACEHOLDER_MARK))
		return false;
	EACH(word, command->argv)
		if (strstr(*word, text))
			return true;
	EACH(word, command->check)
		if (strstr(*word, text))
			return true;
	EACH(label, request->spec.labels)
		if (strstr(label->value, text))
			return true;
	EACH(place, places)
		if (strstr(**place, text))
			return true;
	EACH(mount, request->spec.mounts)
		if (strstr(mount->target, text))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		if (others[i] && strstr(others[i], text))
			return true;
	return variables_carry(profile, request->spec.env, text) ||
	       variables_carry(profile, command->env, text);
}

bool judge_held_values(const struct judge *judge, const struct request *request,
		       const struct decision *decision)
{
	const variables lists[] = { decision->spec.env, decision->command.env,
				    request->protection.secrets };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		EACH(variable, lists[i])
			if (variable->kind == VARIABLE_HELD && variable->value &&
			    held_named(judge->profile->held, variable->name) &&
			    policy_request_carries(judge->profile, request, variable->value))
				return judge_deny(judge, "env.held", ERROR_HELD_VALUE_TYPED,
						  HELD_VALUE_TYPED, variable->name, variable->name);
	return true;
}
