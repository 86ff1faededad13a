#include "launcher/docker/description.h"

#include "audit/redact/redact.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/submit.h"
#include "policy/judge.h"

#include <stdlib.h>

/* Containers outlive upgrades: a change takes a new number, and a reader for this one. */
#define DESCRIPTION_VERSION 1

/* With a number, it names a text with a secret that no variable has. */
#define NAMELESS "#"

/* A text, as pieces: each `name` is literal, and is followed by the variable in its `value`. */
typedef pairs text_pieces;
typedef LIST(text_pieces) texts;

struct description {
	uint32_t version, flags;
	texts argv, entrypoint, check; /* the second has one text, or none */
	texts values;		       /* for each of `names` */
	strings names;
	strings unstored;  /* of the variables whose values the shell must give again */
	bool has_nameless; /* a secret that was typed, and that no variable can give again */
	uint64_t limits[LIMIT_DISK + 1];
	routes ports;
	strings devices;
	const char *gpus;
};

static void wire_route(struct wire *wire, struct route *route)
{
	wire_u32(wire, &route->local);
	wire_u32(wire, &route->port);
}

static void wire_description(struct wire *wire, struct description *description)
{
	wire_below(wire, &description->version, DESCRIPTION_VERSION + 1);
	wire_u32(wire, &description->flags);
	WIRE_LIST(wire, description->argv, WIRE_MANY, wire_pairs);
	WIRE_LIST(wire, description->entrypoint, 1, wire_pairs);
	WIRE_LIST(wire, description->check, WIRE_MANY, wire_pairs);
	WIRE_LIST(wire, description->values, WIRE_MANY, wire_pairs);
	wire_strings(wire, &description->names);
	wire_strings(wire, &description->unstored);
	wire_bool(wire, &description->has_nameless);
	for (size_t i = 0; i < ARRAY_LEN(description->limits); i++)
		wire_u64(wire, &description->limits[i]);
	WIRE_LIST(wire, description->ports, MAX_LIST_ITEMS, wire_route);
	wire_strings(wire, &description->devices);
	wire_if_given(wire, &description->gpus);
	wire->failed |= description->names.n != description->values.n;
}

struct hiding_place {
	variables secret;
	struct redactor redactor;
	struct description *description;
	pairs *left_out;
};

static struct pair leave_out(const struct hiding_place *place, const char *before, const char *name,
			     const char *value)
{
	if (!*pairs_value(*place->left_out, name) && value)
		*PUSH(memory, *place->left_out) = (struct pair){ name, value };
	return (struct pair){ before, name };
}

static const struct variable *first_in(variables secret, const char *text, const char **at)
{
	const struct variable *first = NULL;

	*at = text + strlen(text);
	EACH(variable, secret) {
		const char *found = strstr(text, variable->value);

		if (found && (found < *at || (first && found == *at &&
					      strlen(variable->value) > strlen(first->value)))) {
			*at = found;
			first = variable;
		}
	}
	return first;
}

/* Whatever else the record would hide in the words becomes a secret with no name. */
static void find_nameless(struct hiding_place *place, strings words)
{
	const struct redaction found = redact(memory, &place->redactor, words, SIZE_MAX, false);

	EACH(hidden, found.hidden) {
		const char *end = hidden->part.text + hidden->part.length,
			   *piece = hidden->part.text;

		for (const char *at; !hidden->within && piece < end; piece += strlen(piece) + 1) {
			const char *text =
				arena_copy(memory, piece, strnlen(piece, (size_t)(end - piece)));
			const struct variable *known = first_in(place->secret, text, &at);

			if (*text && !(known && streq(known->value, text)))
				*PUSH(memory, place->secret) =
					(struct variable){ format(NAMELESS "%zu", place->secret.n),
							   text };
		}
	}
}

static text_pieces take_apart(const struct hiding_place *place, const char *text)
{
	text_pieces pieces = { 0 };

	for (const char *at; *text;) {
		const struct variable *variable = first_in(place->secret, text, &at);
		const char *literal = arena_copy(memory, text, (size_t)(at - text));

		*PUSH(memory, pieces) =
			variable ? leave_out(place, literal, variable->name, variable->value)
				 : (struct pair){ literal, "" };
		if (variable && text_after(variable->name, NAMELESS))
			place->description->has_nameless = true;
		else if (variable)
			strings_add_once(memory, &place->description->unstored, variable->name);
		text = at + (variable ? strlen(variable->value) : 0);
	}
	return pieces;
}

static texts take_all_apart(const struct hiding_place *place, strings words)
{
	texts all = { 0 };

	EACH(word, words)
		*PUSH(memory, all) = take_apart(place, *word);
	return all;
}

static bool is_plain(const struct profile *profile, const struct variable *variable)
{
	return variable->kind == VARIABLE_PLAIN && !profile_may_be_secret(profile, variable->name);
}

static bool is_from_policy(const struct profile *profile, const char *name)
{
	const struct held *held = held_named(profile->held, name);

	return held && *held->source;
}

static void note_secret(struct hiding_place *place, const char *name, const char *value)
{
	const struct variable variable = { name, value };
	struct secret secret;

	if (!secret_of(&variable, &secret))
		return;
	*PUSH(memory, place->redactor.known) = secret;
	*PUSH(memory, place->secret) = variable;
}

/* A credential that is only in the shell may have been typed into the command too. */
static void find_secrets(struct hiding_place *place, variables env, const struct profile *profile)
{
	EACH(variable, env)
		if (!is_plain(profile, variable))
			note_secret(place, variable->name, variable->value);
	for (char **entry = environ; *entry; entry++) {
		const char *name = arena_copy(memory, *entry, strcspn(*entry, "="));
		bool is_given = false;

		EACH(variable, env)
			is_given |= streq(variable->name, name);
		if (!is_given && variable_is_secret(profile_variable_kind(profile, name)))
			note_secret(place, name, getenv(name));
	}
}

/* Any other variable that the sandbox gets stands for itself. */
static void add_variable(const struct hiding_place *place, const struct profile *profile,
			 const struct variable *variable)
{
	struct description *description = place->description;
	const bool has_file = is_from_policy(profile, variable->name);
	text_pieces value = { 0 };

	if (!has_file && (!variable->value ||
			  profile_variable_kind(profile, variable->name) == VARIABLE_DROPPED))
		return;
	if (is_plain(profile, variable)) {
		value = take_apart(place, variable->value);
	} else if (has_file || *variable->value) {
		*PUSH(memory, value) =
			leave_out(place, "", variable->name, has_file ? NULL : variable->value);
		strings_add_once(memory, &description->unstored, variable->name);
	}
	strings_add(memory, &description->names, variable->name);
	*PUSH(memory, description->values) = value;
}

struct bytes description_make(const struct request *request, const struct profile *profile,
			      pairs *left_out)
{
	const struct spec_request *spec = &request->spec;
	const char *entrypoint = request->command.entrypoint;
	struct description description = { DESCRIPTION_VERSION,
					   request->command.flags & (COMMAND_STDIN | COMMAND_TTY),
					   .ports = spec->options.ports,
					   .devices = spec->options.devices,
					   .gpus = spec->options.gpus };
	struct hiding_place place = { .redactor.listed_names = profile->credentials,
				      .description = &description,
				      left_out };

	const variables env = variables_by_their_look(profile, spec->env);

	find_secrets(&place, env, profile);
	find_nameless(&place, request->command.argv);
	find_nameless(&place, (strings){ &entrypoint, entrypoint != NULL });
	find_nameless(&place, request->command.check);
	EACH(variable, env)
		if (variable->value && is_plain(profile, variable))
			find_nameless(&place, (strings){ &(const char *){ variable->value }, 1 });
	description.argv = take_all_apart(&place, request->command.argv);
	description.entrypoint =
		take_all_apart(&place, (strings){ &entrypoint, entrypoint != NULL });
	description.check = take_all_apart(&place, request->command.check);
	EACH(variable, env)
		add_variable(&place, profile, variable);
	memcpy(description.limits, spec->limits, sizeof description.limits);

	const struct wire encoded = WIRE_ENCODE(memory, wire_description, &description);

	return (struct bytes){ (const char *)encoded.data, (uint32_t)encoded.at };
}

static bool decode(struct bytes bytes, struct description *description)
{
	struct wire wire = wire_reader(
		memory, arena_copy(memory, text_or_empty(bytes.data), bytes.size), bytes.size);

	wire_description(&wire, description);
	return wire_done(&wire);
}

/* With NULL, what stands for it. */
static const char *value_of(const char *name, const pairs *left_out)
{
	if (!left_out)
		return text_after(name, NAMELESS) ? REDACTED : format("${%s}", name);
	return *pairs_value(*left_out, name) ? pairs_value(*left_out, name)
					     : text_or_empty(launcher_variable(name));
}

static strings put_together(texts all, const pairs *left_out)
{
	strings words = { 0 };

	EACH(text, all) {
		strings parts = { 0 };

		EACH(piece, *text) {
			strings_add(memory, &parts, piece->name);
			strings_add(memory, &parts,
				    *piece->value ? value_of(piece->value, left_out) : "");
		}
		strings_add(memory, &words, strings_join(memory, parts, ""));
	}
	return words;
}

static struct command command_of(const struct description *description, const pairs *left_out)
{
	const strings entrypoint = put_together(description->entrypoint, left_out);

	return (struct command){ put_together(description->argv, left_out), .workdir = "",
				 .entrypoint = entrypoint.n ? entrypoint.v[0] : NULL,
				 .flags = description->flags | COMMAND_MAIN | COMMAND_DETACH,
				 .check = put_together(description->check, left_out) };
}

struct command description_command(struct bytes bytes)
{
	struct description description = { 0 };

	if (!decode(bytes, &description))
		return (struct command){ 0 };

	struct command command = command_of(&description, NULL);
	const strings values = put_together(description.values, NULL);

	for (size_t i = 0; i < values.n; i++)
		*PUSH(memory, command.env) =
			(struct variable){ description.names.v[i], values.v[i] };
	return command;
}

pairs description_nameless(pairs left_out)
{
	pairs nameless = { 0 };

	EACH(pair, left_out)
		if (text_after(pair->name, NAMELESS))
			*PUSH(memory, nameless) = *pair;
	return nameless;
}

bool description_is_whole(struct bytes bytes, pairs left_out)
{
	struct description description = { 0 };

	return decode(bytes, &description) && (left_out.n || !description.has_nameless) &&
	       (!description.unstored.n || description_nameless(left_out).n < left_out.n);
}

static const char *way_to_give(const struct resource *container, strings settings)
{
	const char *service =
		pairs_value(container->container.sandbox.spec.labels, "com.docker.compose.service");

	if (*service)
		return format("make it anew with 'docker compose up --force-recreate %.128s', "
			      "which keeps its volumes",
			      service);
	return format("give it in the environment, as in '%s gangway-docker start %s'",
		      strings_join(memory, settings, " "), container->container.sandbox.name);
}

static void require_values(const struct description *description, const struct profile *profile,
			   pairs left_out, const struct resource *container)
{
	const char *name = container->container.sandbox.name;
	strings missing = { 0 }, settings = { 0 };

	if (description->has_nameless && !left_out.n)
		die(ERROR_CREDENTIAL_MISSING,
		    "'%s' was given a secret that is no variable's value, and your keyring no "
		    "longer has it; keep its files with 'commit' or 'cp', and make it anew with -e",
		    name);
	EACH(variable, description->unstored) {
		if (*value_of(*variable, &left_out) || is_from_policy(profile, *variable))
			continue;
		strings_add(memory, &missing, *variable);
		strings_add(memory, &settings, format("%s=...", *variable));
	}
	if (missing.n)
		die(ERROR_CREDENTIAL_MISSING,
		    "'%s' needs %s, and no credential's value is stored; %s", name,
		    strings_join(memory, missing, ", "), way_to_give(container, settings));
}

void description_restore(const struct resource *container, const struct profile *profile,
			 pairs left_out, struct request *request)
{
	struct spec_request *spec = &request->spec;
	struct description description = { 0 };

	if (!decode(container->container.description, &description))
		die(ERROR_BAD_REQUEST,
		    "cannot read how '%s' was made; use the gangway-docker that made it, or keep "
		    "its files with 'commit' or 'cp'",
		    container->name);
	require_values(&description, profile, left_out, container);

	const strings values = put_together(description.values, &left_out);

	request->command = command_of(&description, &left_out);
	for (size_t i = 0; i < values.n; i++) {
		const char *name = description.names.v[i];
		const bool is_from_shell =
			strings_have(description.unstored, name) && !*pairs_value(left_out, name);

		*PUSH(memory, spec->env) =
			(struct variable){ name, is_from_policy(profile, name) ? NULL : values.v[i],
					   is_from_shell ? SOURCE_SHELL : SOURCE_ARGUMENT };
	}
	memcpy(spec->limits, description.limits, sizeof description.limits);
	spec->options.ports = description.ports;
	spec->options.devices = description.devices;
	spec->options.gpus = description.gpus;
}
