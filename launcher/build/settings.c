#include "launcher/build/settings.h"

#include "launcher/base/docker_words.h"
#include "launcher/base/routes.h"
#include "launcher/requests/image_settings.h"
#include "policy/path_pattern.h"
#include "transfer/layer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define MOST_PORTS 4096

/* Stages and steps share them, so they go together. */
static json *copies;

static void set_variable(json *settings, const char *name, const char *value)
{
	json *env = json_member(settings, "Env", json_type_array);
	const char *entry = format("%s=%s", name, value);
	size_t at = 0;

	if (!env)
		env = json_add_array(settings, "Env");
	while (at < json_length(env) && strncmp(json_as_text(json_object_array_get_idx(env, at)),
						entry, strlen(name) + 1) != 0)
		at++;
	json_object_array_put_idx(env, at, json_text(entry));
}

json *settings_copy(json *settings)
{
	json *copy = NULL;

	if (!settings || json_object_deep_copy(settings, &copy, NULL) < 0)
		copy = json_object_new_object();
	if (!scope_value(&(struct scope){ .settings = copy }, "PATH"))
		set_variable(copy, "PATH", USUAL_PATH);
	if (!copies)
		copies = json_object_new_array();
	return json_add(copies, NULL, copy);
}

void settings_free_all(void)
{
	json_object_put(copies);
	copies = NULL;
}

strings settings_command(json *settings, const struct instruction *instruction, const char *text)
{
	return instruction->is_json ? instruction->words : image_settings_in_shell(settings, text);
}

const char *settings_path(json *settings, const char *path)
{
	const char *from = *path == '/' ? "" : json_member_text(settings, "WorkingDir");

	return format("/%s", layer_clean_path(memory, format("%s/%s", from, path)));
}

static json *map_of(json *settings, const char *key)
{
	json *map = json_member(settings, key, json_type_object);

	return map ? map : json_add_object(settings, key);
}

static const char *valid(const char *text)
{
	return text_valid(memory, text, strlen(text));
}

void settings_add_label(json *settings, const char *name, const char *value)
{
	json_add_text(map_of(settings, "Labels"), valid(name), value);
}

/* All are read before any is set. The older form is one name, and the rest of the line. */
static pairs read_pairs(const struct scope *scope, const struct instruction *instruction)
{
	const strings words = dockerfile_words(instruction->text, scope->escape);
	pairs all = { 0 };

	EACH(word, words) {
		const char *equals = strchr(*word, '=');

		if (!equals && (word > words.v || words.n == 1))
			dockerfile_refuse(scope->line,
					  "'%.64s' has no value; write NAME=VALUE, in quotes if it "
					  "has spaces",
					  *word);

		const char *name =
			equals ? arena_copy(memory, *word, (size_t)(equals - *word)) : *word;
		const char *value =
			equals ? equals + 1 : launcher_trim(instruction->text + strlen(*word));

		name = expand_word(scope, name);
		if (!*name || (instruction->keyword == DO_ENV && strchr(name, '=')))
			dockerfile_refuse(scope->line, "a name is missing; write NAME=VALUE");
		*PUSH(memory, all) = (struct pair){ name, expand_word(scope, value) };
		if (!equals)
			break;
	}
	return all;
}

/* PORT[-PORT][/PROTOCOL] */
static void expose(const struct scope *scope, const char *word)
{
	char *protocol = arena_string(memory, word), *last = strsep(&protocol, "/");
	const char *first = strsep(&last, "-");
	unsigned from = port_number(first), to = last ? port_number(last) : from;

	for (char *letter = protocol; letter && *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	if (!from || to < from || to - from >= MOST_PORTS ||
	    (protocol && text_index((const char *[]){ "tcp", "udp", "sctp", NULL }, protocol) < 0))
		dockerfile_refuse(scope->line,
				  "cannot read the port '%.64s'; write one such as 80, 53/udp or "
				  "8000-8010",
				  word);
	for (char port[16]; from <= to; from++) {
		snprintf(port, sizeof port, "%u/%s", from, protocol ? protocol : "tcp");
		json_add_object(map_of(scope->settings, "ExposedPorts"), port);
	}
}

static void add_volume(const struct scope *scope, const char *path)
{
	if (*path != '/' || !path_is_mountable(settings_path(NULL, path)))
		dockerfile_refuse(
			scope->line,
			"no volume can be at '%.300s'; give an absolute path other than /, "
			"/etc and /var, outside /proc, /sys and /dev",
			path);
	json_add_object(map_of(scope->settings, "Volumes"), valid(path));
}

static void apply_to_each_word(const struct scope *scope, const struct instruction *instruction)
{
	const strings words = dockerfile_list(instruction);

	EACH(word, words) {
		const char *text = expand_word(scope, *word);
		const strings ports = dockerfile_list(&(struct instruction){ .text = text });

		if (instruction->keyword == DO_VOLUME)
			add_volume(scope, text);
		else
			EACH(port, ports)
				expose(scope, *port);
	}
}

static void apply_pairs(struct scope *scope, const struct instruction *instruction)
{
	const pairs all = read_pairs(scope, instruction);

	EACH(pair, all) {
		if (instruction->keyword == DO_LABEL) {
			settings_add_label(scope->settings, pair->name, pair->value);
			continue;
		}
		set_variable(scope->settings, pair->name, pair->value);
		scope_drop_argument(scope, pair->name);
	}
}

static void add_check_flag(const struct scope *scope, json *check, const struct pair *flag)
{
	static const struct pair settings[] = { { "interval", "Interval" },
						{ "timeout", "Timeout" },
						{ "start-period", "StartPeriod" },
						{ "start-interval", "StartInterval" },
						{ "retries", "Retries" } };
	const bool is_count = streq(flag->name, "retries");
	uint64_t value = strtoull(flag->value, NULL, 10);

	if (is_count ? !text_made_of(flag->value, DIGITS) || value > INT32_MAX
		     : !docker_duration(flag->value, &value))
		dockerfile_refuse(scope->line, "cannot read --%s=%.64s; write %s", flag->name,
				  flag->value, is_count ? "a count" : "a time such as 5s or 1m30s");
	if (value)
		json_add_number(check,
				pairs_value((pairs){ (struct pair *)settings, ARRAY_LEN(settings) },
					    flag->name),
				value);
}

/* NONE, or CMD and a command in either form. */
static void set_health_check(const struct scope *scope, const struct instruction *instruction)
{
	const size_t length = strcspn(instruction->text, " \t");
	const char *kind = arena_copy(memory, instruction->text, length);
	struct instruction command = { .text = launcher_trim(instruction->text + length) };
	json *check = json_add_object(scope->settings, "Healthcheck");
	json *test = json_add_array(check, "Test");

	if (strcasecmp(kind, "NONE") == 0 && !*command.text) {
		json_add_text(test, NULL, "NONE");
		return;
	}
	dockerfile_read_json(&command);
	if (strcasecmp(kind, "CMD") != 0 || !*command.text || (command.is_json && !command.words.n))
		dockerfile_refuse(scope->line, "write HEALTHCHECK [OPTION]... CMD COMMAND, or "
					       "HEALTHCHECK NONE");
	json_add_text(test, NULL, command.is_json ? "CMD" : "CMD-SHELL");
	if (!command.is_json)
		json_add_text(test, NULL, command.text);
	EACH(word, command.words)
		json_add_text(test, NULL, *word);
	EACH(flag, instruction->flags)
		add_check_flag(scope, check, flag);
}

bool settings_apply(struct scope *scope, const struct instruction *instruction, bool *has_command)
{
	json *settings = scope->settings;
	const char *text = instruction->text;

	switch (instruction->keyword) {
	case DO_ENV:
	case DO_LABEL:
		apply_pairs(scope, instruction);
		return true;
	case DO_EXPOSE:
	case DO_VOLUME:
		apply_to_each_word(scope, instruction);
		return true;
	case DO_WORKDIR:
		json_add_text(settings, "WorkingDir",
			      settings_path(settings, expand_word(scope, text)));
		return true;
	case DO_USER:
		json_add_text(settings, "User", expand_word(scope, text));
		return true;
	case DO_SHELL:
		if (!instruction->words.n)
			dockerfile_refuse(scope->line, "write SHELL [\"PROGRAM\", \"OPTION\"]");
		json_add_texts(settings, "Shell", instruction->words);
		return true;
	case DO_CMD:
		json_add_texts(settings, "Cmd", settings_command(settings, instruction, text));
		*has_command = true;
		return true;
	case DO_ENTRYPOINT:
		json_add_texts(settings, "Entrypoint",
			       settings_command(settings, instruction, text));
		/* The base's command was meant for another entrypoint. */
		if (!*has_command)
			json_object_object_del(settings, "Cmd");
		return true;
	case DO_HEALTHCHECK:
		set_health_check(scope, instruction);
		return true;
	case DO_STOPSIGNAL:
		text = expand_word(scope, text);
		if (!signal_named(text))
			dockerfile_refuse(scope->line,
					  "'%.64s' is no signal; give one such as SIGINT or 3",
					  text);
		json_add_text(settings, "StopSignal", text);
		return true;
	case DO_ONBUILD:
		if (!json_member(settings, "OnBuild", json_type_array))
			json_add_array(settings, "OnBuild");
		json_add_text(json_member(settings, "OnBuild", json_type_array), NULL, text);
		return true;
	case DO_MAINTAINER:
		text_say("warning: %s: line %zu: leaving out %.*s, which no sandbox acts on",
			 dockerfile_name, scope->line, (int)strcspn(instruction->shown, " \t"),
			 instruction->shown);
		return true;
	case DO_FROM:
	case DO_RUN:
	case DO_COPY:
	case DO_ADD:
	case DO_ARG:
		break;
	}
	return false;
}
