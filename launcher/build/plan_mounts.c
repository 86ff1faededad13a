/* The options of RUN --mount, with BuildKit's defaults. */
#include "common/path.h"
#include "launcher/build/planning.h"
#include "launcher/build/settings.h"
#include "launcher/options/fields.h"
#include "policy/names.h"

#include <libgen.h>
#include <stdlib.h>

#define SECRETS_DIRECTORY "/run/secrets"

/* Each has a space on either side. A bind is never written back, so ro and rw are alike. */
static const struct pair options_by_type[] = {
	[RUN_BIND] = { "bind", " type target source from ro rw " },
	[RUN_CACHE] = { "cache", " type target source from ro rw id sharing mode uid gid " },
	[RUN_TMPFS] = { "tmpfs", " type target size ro rw " },
	[RUN_SECRET] = { "secret", " type target source id env required mode uid gid ro " },
	{ "ssh", " type target id required mode uid gid " },
};
enum { SSH = RUN_SECRET + 1 };

static const char *option(pairs options, const char *name, const char *otherwise)
{
	return *pairs_value(options, name) ? pairs_value(options, name) : otherwise;
}

static size_t type_of(const struct scope *scope, pairs options)
{
	static const struct pair synonyms[] = { { "dst", "target" },
						{ "destination", "target" },
						{ "src", "source" },
						{ "readonly", "ro" },
						{ "readwrite", "rw" } };
	const char *name = option(options, "type", "bind");
	size_t type = 0;

	while (!streq(options_by_type[type].name, name))
		if (++type == ARRAY_LEN(options_by_type))
			dockerfile_refuse(scope->line,
					  "'%.64s' is no type of mount; give bind, cache, tmpfs or "
					  "secret",
					  name);
	EACH(given, options) {
		given->name = option((pairs){ (struct pair *)synonyms, ARRAY_LEN(synonyms) },
				     given->name, given->name);
		if (strchr(given->name, ' ') ||
		    !strstr(options_by_type[type].value, format(" %s ", given->name)))
			dockerfile_refuse(scope->line,
					  "a mount of type %s has no option '%.64s'; leave it out",
					  name, given->name);
	}
	return type;
}

static const char *number_of(const struct scope *scope, pairs options, const char *name,
			     const char *otherwise)
{
	const bool is_mode = streq(name, "mode");
	const char *text = option(options, name, otherwise);

	if (!text_made_of(text, is_mode ? "01234567" : DIGITS) ||
	    strtoull(text, NULL, is_mode ? 8 : 10) >= (is_mode ? 010000 : REMAPPED_IDS))
		dockerfile_refuse(scope->line, "give the mount's %s as %s", name,
				  is_mode ? "octal digits, such as 0755" : "a number below 65536");
	return text;
}

static struct input *input_of(struct planning *planning, pairs options)
{
	const char *from = option(options, "from", "");
	struct input *input = planning_new_input(planning, from);

	if (!*from && !input->context)
		dockerfile_refuse(planning->scope->line,
				  "there is no context to mount; use -f - and a directory");
	if (!input->context && !input->stage)
		return NULL;
	strings_add(memory, &input->selection.sources, option(options, "source", "."));
	input->selection.is_literal = true;
	return input;
}

static void plan_cache(struct planning *planning, pairs options, struct run_mount *mount)
{
	const char *sharing = option(options, "sharing", "shared");

	if (text_index((const char *[]){ "shared", "private", "locked", NULL }, sharing) < 0)
		dockerfile_refuse(planning->scope->line,
				  "a cache's sharing is shared, private or locked");
	mount->is_locked = !streq(sharing, "shared");
	mount->id = option(options, "id", mount->target);
	if (*option(options, "from", ""))
		mount->input = input_of(planning, options);
}

/* False if it is not given, and the step can do without. */
static bool plan_secret(const struct planning *planning, pairs options, struct run_mount *mount)
{
	const struct scope *scope = planning->scope;
	const char *id = option(options, "id", option(options, "source", NULL));

	if (!id && !*mount->target)
		dockerfile_refuse(scope->line, "give the secret an id=NAME");
	id = id ? id : basename(arena_string(memory, mount->target));
	mount->variable = option(options, "env", "");
	if (*mount->variable && !name_fits_variable(mount->variable))
		dockerfile_refuse(scope->line, "'%.64s' cannot name a variable", mount->variable);
	if (!*mount->target && !*mount->variable)
		mount->target = format(SECRETS_DIRECTORY "/%s", basename(arena_string(memory, id)));
	EACH(secret, planning->recipe->inputs->secrets)
		if (streq(secret->id, id))
			mount->secret = secret;
	if (!mount->secret && planning_truth(scope, "required", option(options, "required", "0")))
		dockerfile_refuse(scope->line,
				  "the secret '%.64s' is required; run 'gangway-docker build "
				  "--secret id=%.64s,env=NAME'",
				  id, id);
	return mount->secret != NULL;
}

/* False if there is nothing to mount. */
static bool plan_mount(struct planning *planning, const char *text, struct run_mount *mount)
{
	static const char *const modes[] = { [RUN_BIND] = "0755",
					     [RUN_CACHE] = "0755",
					     [RUN_TMPFS] = "1777",
					     [RUN_SECRET] = "0400" };
	const struct scope *scope = planning->scope;
	const pairs options = fields_read(expand_word(scope, text));
	const size_t type = type_of(scope, options);
	const char *target = option(options, "target", "");

	if (type == SSH && planning_truth(scope, "required", option(options, "required", "0")))
		dockerfile_refuse(scope->line, "no step has an ssh agent; fetch over https, with a "
					       "held credential or a --secret");
	if (type == SSH)
		return false;
	*mount = (struct run_mount){ (enum run_mount_type)type,
				     *target ? settings_path(scope->settings, target) : "",
				     format("%s:%s", number_of(scope, options, "uid", "0"),
					    number_of(scope, options, "gid", "0")),
				     number_of(scope, options, "mode", modes[type]) };
	if ((!*target && type != RUN_SECRET) || streq(mount->target, "/"))
		dockerfile_refuse(scope->line, "give the mount a target=PATH other than /");
	if (layer_is_mounted(mount->target + (*target != 0)))
		dockerfile_refuse(scope->line,
				  "nothing can be mounted at %s; choose another target",
				  mount->target);
	if (type == RUN_BIND)
		mount->input = input_of(planning, options);
	if (type == RUN_CACHE)
		plan_cache(planning, options, mount);
	return type != RUN_SECRET || plan_secret(planning, options, mount);
}

static int by_target(const void *a, const void *b)
{
	return strcmp(((const struct run_mount *)a)->target, ((const struct run_mount *)b)->target);
}

/* Or the bind's files would be written into the cache, which is there first. */
static void leave_out_caches(run_mounts all, const struct run_mount *bind)
{
	EACH(cache, all) {
		const char *below =
			cache->type == RUN_CACHE && path_below(cache->target, bind->target)
				? cache->target + strlen(bind->target)
				: NULL;
		strings pieces = { 0 };

		for (; below && *below; below++)
			strings_add(memory, &pieces,
				    format("%s%c", strchr("*?[\\", *below) ? "\\" : "", *below));
		if (pieces.n)
			strings_add(memory, &bind->input->selection.excludes,
				    strings_join(memory, pieces, ""));
	}
}

run_mounts plan_mounts(struct planning *planning, const struct instruction *instruction)
{
	run_mounts all = { 0 };
	struct run_mount planned;

	EACH(flag, instruction->flags)
		if (streq(flag->name, "mount") && plan_mount(planning, flag->value, &planned))
			*PUSH(memory, all) = planned;
	if (all.n)
		qsort(all.v, all.n, sizeof *all.v, by_target);
	EACH(mount, all) {
		if (mount > all.v && *mount->target && streq(mount->target, mount[-1].target))
			dockerfile_refuse(planning->scope->line,
					  "two mounts are at %.300s; leave one out", mount->target);
		if (mount->type == RUN_BIND && mount->input)
			leave_out_caches(all, mount);
		if (mount->input && mount->input->context)
			planning->recipe->inputs->check_input(mount->input);
	}
	return all;
}
