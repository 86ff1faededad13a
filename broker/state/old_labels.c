/* For state files up to version 3. A launcher wrote each label, so any may be malformed. */
#include "broker/state/state_file.h"

#include <stdlib.h>

static uint32_t port_of(const char *text)
{
	return (uint16_t)strtoul(text_or_empty(text), NULL, 10);
}

/* Ends `text` at the separator, and returns what follows that. NULL if there is none. */
static char *split(char *separator)
{
	if (separator)
		*separator++ = 0;
	return separator;
}

static bool take_single(struct spec *spec, const char *name, const char *value)
{
	struct spec_options *options = &spec->options;
	const struct {
		const char *name, **place;
	} texts[] = {
		{ "base", &options->base },
		{ "hostname", &options->hostname },
		{ "user", &options->user },
		{ "shape", &options->task_hash },
		{ "hold", &options->create_token },
		{ "claim.gpus", &options->gpus },
		{ "claim.allocation", &options->allocation },
		{ "claim.cpuset", &spec->cpuset },
	};

	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		if (streq(name, texts[i].name)) {
			*texts[i].place = *value ? value : NULL;
			return true;
		}
	}
	return false;
}

/* NAME=SOFT:HARD */
static void add_ulimit(struct arena *arena, ulimit_list *ulimits, char *text)
{
	char *soft = split(strchr(text, '=')), *hard = soft ? split(strchr(soft, ':')) : NULL;
	int resource = text_index(ulimit_names, text);

	if (hard && resource >= 0)
		*PUSH(arena, *ulimits) =
			(struct ulimit){ (uint32_t)resource, strtoull(soft, NULL, 10),
					 strtoull(hard, NULL, 10) };
}

static bool take(struct arena *arena, struct spec *spec, const char *name, char *value)
{
	struct spec_options *options = &spec->options;

	if (streq(name, "port")) { /* LOCAL:PORT */
		uint32_t port = port_of(split(strrchr(value, ':')));

		*PUSH(arena, options->ports) =
			(struct route){ *value == '/' ? value : NULL, port_of(value), port };
	} else if (streq(name, "link")) { /* SANDBOX:PORT */
		*PUSH(arena, options->links) =
			(struct link){ value, port_of(split(strchr(value, ':'))) };
	} else if (streq(name, "host")) { /* NAME:ADDRESS */
		*PUSH(arena, options->hosts) =
			(struct pair){ value, text_or_empty(split(strchr(value, ':'))) };
	} else if (streq(name, "ulimit")) {
		add_ulimit(arena, &options->ulimits, value);
	} else if (streq(name, "tmpfs")) {
		strings_add(arena, &options->wanted_tmpfs, value);
	} else if (streq(name, "claim.device")) {
		strings_add(arena, &options->devices, value);
	} else if (streq(name, "build")) {
		options->is_build_step = *value;
	} else {
		return take_single(spec, name, value);
	}
	return true;
}

void state_file_migrate_labels(struct arena *arena, struct spec *spec)
{
	const pairs all = spec->labels;

	spec->labels = (pairs){ 0 };
	EACH(label, all) {
		const char *name = text_after(label->name, "gangway.");

		if (!name || !take(arena, spec, name, arena_string(arena, label->value)))
			*PUSH(arena, spec->labels) = *label;
	}
}
