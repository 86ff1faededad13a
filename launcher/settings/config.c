#include "launcher/settings/config.h"

#include "common/path.h"
#include "launcher/base/launcher.h"
#include "model/limits.h"
#include "policy/load/schema.h"
#include "policy/load/yaml_tree.h"
#include "policy/names.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

enum kind { TEXT, BOOLEAN, SECONDS, CPUS, MEGABYTES, SIZE, NAMES, VARIABLES, VOLUMES, FILES };

static const struct key {
	const char *name, *variable, *in_gateway;
	enum kind kind;
	const char *fallback;
} keys[SETTING_COUNT] = {
	[SETTING_BACKEND] = { "backend", "TERMINAL_ENV", "terminal_backend", TEXT, "docker" },
	[SETTING_IMAGE] = { "docker_image", "TERMINAL_DOCKER_IMAGE", "sandbox_image", TEXT },
	[SETTING_CWD] = { "cwd", "TERMINAL_CWD", NULL, TEXT, "/workspace" },
	[SETTING_TIMEOUT] = { "timeout", "TERMINAL_TIMEOUT", NULL, SECONDS, "180" },
	[SETTING_LIFETIME] = { "lifetime_seconds", "TERMINAL_LIFETIME_SECONDS", "sandbox_lifetime",
			       SECONDS, "300" },
	[SETTING_FORWARD_ENV] = { "docker_forward_env", "TERMINAL_DOCKER_FORWARD_ENV", NULL,
				  NAMES },
	[SETTING_PASSTHROUGH] = { "env_passthrough", NULL, NULL, NAMES },
	[SETTING_ENV] = { "docker_env", "TERMINAL_DOCKER_ENV", NULL, VARIABLES },
	[SETTING_VOLUMES] = { "docker_volumes", "TERMINAL_DOCKER_VOLUMES", NULL, VOLUMES },
	[SETTING_CREDENTIAL_FILES] = { "credential_files", NULL, NULL, FILES },
	[SETTING_MOUNT_CWD] = { "docker_mount_cwd_to_workspace",
				"TERMINAL_DOCKER_MOUNT_CWD_TO_WORKSPACE", NULL, BOOLEAN, "false" },
	[SETTING_CPU] = { "container_cpu", "TERMINAL_CONTAINER_CPU", NULL, CPUS },
	[SETTING_MEMORY] = { "container_memory", "TERMINAL_CONTAINER_MEMORY", NULL, MEGABYTES },
	[SETTING_DISK] = { "container_disk", "TERMINAL_CONTAINER_DISK", NULL, MEGABYTES },
	[SETTING_PERSISTENT] = { "container_persistent", "TERMINAL_CONTAINER_PERSISTENT", NULL,
				 BOOLEAN, "true" },
	[SETTING_NETWORK] = { "docker_network", "TERMINAL_DOCKER_NETWORK", NULL, TEXT },
	[SETTING_SANDBOX_DIR] = { "sandbox_dir", "TERMINAL_SANDBOX_DIR", NULL, TEXT },
	[SETTING_SHM_SIZE] = { "docker_shm_size", "TERMINAL_DOCKER_SHM_SIZE", NULL, SIZE },
	[SETTING_AS_CALLER] = { "docker_run_as_host_user", "TERMINAL_DOCKER_RUN_AS_HOST_USER", NULL,
				BOOLEAN, "false" },
	[SETTING_SHARED_KEY] = { "docker_shared_container_key",
				 "TERMINAL_DOCKER_SHARED_CONTAINER_KEY", NULL, TEXT },
};

static const char *const examples[] = {
	[TEXT] = "one value",
	[BOOLEAN] = "true or false",
	[SECONDS] = "a number of seconds, such as 300",
	[CPUS] = "a number, such as 2 or 0.5",
	[MEGABYTES] = "a number of megabytes, such as 5120",
	[SIZE] = "a size, such as 1g",
	[NAMES] = "a JSON array, such as [\"GITHUB_TOKEN\"]",
	[VARIABLES] = "a JSON object, such as {\"PAGER\": \"cat\"}",
	[VOLUMES] = "a JSON array, such as [\"/data:/data:ro\"]",
};

/* One setting, as it is being read. */
struct reading {
	struct config *config;
	const struct key *key;
	struct setting *setting;
	const char *where;
};

static void skip(const struct reading *reading, const char *what, const char *why)
{
	strings_add(memory, &reading->config->warnings,
		    format("%s: skipping %s: %s", reading->where, what, why));
}

static bool read_scalar(enum kind kind, const char *text, struct setting *setting)
{
	setting->text = text;
	if (kind == BOOLEAN)
		return yaml_bool(streq(text, "1")   ? "true"
				 : streq(text, "0") ? "false"
						    : text,
				 &setting->on);
	if (kind == SIZE)
		return limit_parse(LIMIT_MEMORY, text, &setting->number);
	if (kind == MEGABYTES)
		return limit_parse(LIMIT_MEMORY,
				   text_made_of(text, DIGITS ".") ? format("%sm", text) : text,
				   &setting->number);
	return kind == TEXT ||
	       limit_parse(kind == CPUS ? LIMIT_CPUS : LIMIT_IDLE, text, &setting->number);
}

static bool is_string(const struct node *node)
{
	bool ignored;

	return node->type == NODE_SCALAR &&
	       (node->quoted ||
		!(yaml_bool(node->text, &ignored) || text_made_of(node->text, DIGITS ".-")));
}

/* NAME=VALUE in the wrong place must not put its value in a warning. */
static const char *entry_name(const struct node *node, size_t index)
{
	return node->type == NODE_SCALAR
		       ? format("'%.*s'", (int)number_min((int64_t)strcspn(node->text, "="), 200),
				node->text)
		       : format("entry %zu", index + 1);
}

static const char *credential_file(const struct reading *reading, const char *entry)
{
	char file[PATH_MAX], directory[PATH_MAX];
	const char *path = launcher_expand_home(entry), *name = format("'%s'", entry);

	if (!realpath(*path == '/' ? path : format("%s/%s", reading->config->directory, path),
		      file))
		skip(reading, name, strerror(errno));
	else if (!realpath(reading->config->directory, directory) || !path_below(file, directory))
		skip(reading, name, "it lies outside the config's directory");
	else
		return arena_string(memory, file);
	return NULL;
}

static void read_entry(const struct reading *reading, const struct node *node, size_t index)
{
	const char *text = launcher_trim(node->text), *name = entry_name(node, index);
	enum kind kind = reading->key->kind;

	if (node->type <= NODE_SCALAR && (!*text || node->type == NODE_NULL))
		return;
	if (!is_string(node))
		skip(reading, name, "it is not a string");
	else if (kind == NAMES && !name_fits_variable(text))
		skip(reading, name, "it is not a variable's name");
	else if (kind == VOLUMES && !strchr(text, ':'))
		skip(reading, name, "write SRC:DST or SRC:DST:ro");
	else if (reading->key == &keys[SETTING_PASSTHROUGH] && name_is_provider_setting(text))
		skip(reading, name,
		     "model-provider and messaging settings cross only through docker_forward_env");
	else if (kind != FILES || (text = credential_file(reading, text)))
		strings_add_once(memory, &reading->setting->list, text);
}

static void read_variable(const struct reading *reading, const struct entry *entry, size_t index)
{
	const char *name = launcher_trim(entry->key->text);

	if (!*name)
		return;
	if (!name_fits_variable(name))
		skip(reading, entry_name(entry->key, index), "it is not a variable's name");
	else if (entry->value->type != NODE_SCALAR)
		skip(reading, entry_name(entry->key, index),
		     "its value must be a string, a number or a boolean");
	else
		*PUSH(memory, reading->setting->map) = (struct pair){ name, entry->value->text };
}

static struct node *new_node(enum node_type type, const char *text, bool quoted)
{
	struct node *node = arena_alloc(memory, sizeof *node);

	*node = (struct node){ type, arena_string(memory, text), quoted };
	return node;
}

static const struct node *from_json(json *value)
{
	if (json_object_is_type(value, json_type_array)) {
		struct node *list = new_node(NODE_LIST, "", false);

		for (size_t i = 0; i < json_length(value); i++)
			*PUSH(memory, list->entries) =
				(struct entry){ NULL,
						from_json(json_object_array_get_idx(value, i)) };
		return list;
	}
	if (json_object_is_type(value, json_type_object)) {
		struct node *map = new_node(NODE_MAP, "", false);

		json_object_object_foreach(value, key, member)
			*PUSH(memory, map->entries) =
				(struct entry){ new_node(NODE_SCALAR, key, true),
						from_json(member) };
		return map;
	}
	return new_node(value ? NODE_SCALAR : NODE_NULL, value ? json_object_get_string(value) : "",
			json_object_is_type(value, json_type_string));
}

/* Hermes's `config set` saves a list or a map as a string of JSON. */
static const struct node *from_quoted_json(const struct node *node)
{
	OWNED_JSON json *value = json_parse(node->text, strlen(node->text));

	return value ? from_json(value) : node;
}

static void read_node(const struct reading *reading, const struct node *node)
{
	enum kind kind = reading->key->kind;

	if (kind >= NAMES && node->type == NODE_SCALAR)
		node = from_quoted_json(node);
	if (node->entries.n > MAX_VARIABLES)
		die(ERROR_TOO_LARGE, "%s has more than %d entries; list fewer", reading->where,
		    MAX_VARIABLES);
	if (kind < NAMES) {
		if (node->type != NODE_SCALAR ||
		    !read_scalar(kind, launcher_trim(node->text), reading->setting))
			die(ERROR_BAD_CONFIG, "%s needs %s", reading->where, examples[kind]);
	} else if (node->type != (kind == VARIABLES ? NODE_MAP : NODE_LIST)) {
		skip(reading, "all of it",
		     kind == VARIABLES ? "it must be a map of names to values"
				       : "it must be a list");
	} else {
		for (size_t i = 0; i < node->entries.n; i++) {
			if (kind == VARIABLES)
				read_variable(reading, &node->entries.v[i], i);
			else
				read_entry(reading, node->entries.v[i].value, i);
		}
	}
}

static const struct node *from_variable(const struct key *key)
{
	char *text = launcher_trim(getenv(key->variable));

	if (key->kind < NAMES)
		return new_node(NODE_SCALAR, text, true);
	if (key->kind == VOLUMES && !strchr("[{\"", *text)) {
		struct node *list = new_node(NODE_LIST, "", false);

		while (text)
			*PUSH(memory, list->entries) =
				(struct entry){ NULL,
						new_node(NODE_SCALAR, strsep(&text, ","), true) };
		return list;
	}

	OWNED_JSON json *value = json_parse(text, strlen(text));

	if (!value)
		die(ERROR_BAD_CONFIG, "%s is not valid JSON; it needs %s", key->variable,
		    examples[key->kind]);
	return from_json(value);
}

/* A blank value counts as none. YAML reads a bare "~" as null, but as `cwd` it means the home. */
static const struct node *given(const struct node *root, const char *section, const char *name)
{
	const struct node *node = name ? yaml_get(yaml_get(root, section), name) : NULL;

	const struct node *map = yaml_get(root, section);

	if (!node && map && name && streq(name, "cwd"))
		EACH(entry, map->entries)
			if (streq(entry->key->text, name) && streq(entry->value->text, "~"))
				return new_node(NODE_SCALAR, "~", true);
	return node && (node->type != NODE_SCALAR || *launcher_trim(node->text)) ? node : NULL;
}

static void read_setting(struct config *config, const struct node *root, enum setting_name name)
{
	const struct key *key = &keys[name];
	struct setting *setting = &config->settings[name];
	const struct node *node = config->gateway ? given(root, "gateway", key->in_gateway) : NULL;
	bool in_file = true;

	setting->key = key->name;
	if (node) {
		setting->origin = format("gateway.%s", key->in_gateway);
	} else if (key->variable && launcher_variable(key->variable) &&
		   *launcher_trim(launcher_variable(key->variable))) {
		node = from_variable(key);
		setting->origin = key->variable;
		in_file = false;
	} else if (name != SETTING_SANDBOX_DIR && (node = given(root, "terminal", key->name))) {
		setting->origin = format("terminal.%s", key->name);
	}
	if (node)
		read_node(&(struct reading){ config, key, setting,
					     in_file ? format("%s:%zu: %s", config->path,
							      node->line, setting->origin)
						     : setting->origin },
			  node);
	else if (key->fallback)
		read_scalar(key->kind, key->fallback, setting);
}

static const struct node *read_document(struct config *config, bool named)
{
	struct problem problem;
	const struct yaml_source source = { config->path, ERROR_BAD_CONFIG, false, memory,
					    &problem };
	size_t size;
	const char *text = launcher_read_file(config->path, YAML_MAX_SIZE, &size);

	if (!text && (named || errno != ENOENT))
		die(ERROR_BAD_CONFIG, "cannot read %s: %s; check the path and its permissions",
		    config->path, strerror(errno));
	config->found = text != NULL;

	const struct node *root = yaml_load(&source, text ? text : "", text ? size : 0);

	if (!root)
		die_of(&problem);

	const struct node *maps[] = { root, yaml_get(root, "terminal"), yaml_get(root, "gateway") };

	for (size_t i = 0; i < ARRAY_LEN(maps); i++)
		if (maps[i] && maps[i]->type != NODE_MAP && maps[i]->type != NODE_NULL)
			die(ERROR_BAD_CONFIG,
			    "%s:%zu: this needs to be a map; write 'key: value' lines, indented "
			    "under their section",
			    config->path, maps[i]->line);
	return root;
}

/* Hermes has many more. One line names those, and each that looks like a slip gets its own. */
static void warn_of_other_keys(struct config *config, const struct node *section)
{
	strings known = { 0 }, others = { 0 };

	for (enum setting_name name = 0; name < SETTING_COUNT; name++)
		if (name != SETTING_SANDBOX_DIR)
			strings_add(memory, &known, keys[name].name);
	for (size_t i = 0; section && i < section->entries.n; i++) {
		const struct node *key = section->entries.v[i].key;

		if (strings_have(known, key->text))
			continue;

		const char *nearest = text_slip_of(key->text, known);

		if (nearest)
			strings_add(memory, &config->warnings,
				    format("%s:%zu: ignoring terminal.%s; did you mean %s?",
					   config->path, key->line, key->text, nearest));
		else
			strings_add(memory, &others, entry_name(key, i));
	}
	if (others.n)
		strings_add(memory, &config->warnings,
			    format("%s: ignoring these keys of 'terminal', which Gangway does not "
				   "act on: %s; gangway(1) lists its own",
				   config->path, strings_join(memory, others, ", ")));
}

/* Other programs have TERMINAL_ variables too, so only those for a container are ours to name. */
static void warn_of_other_variables(struct config *config)
{
	for (char **entry = environ; *entry; entry++) {
		if (!text_after(*entry, "TERMINAL_DOCKER_") &&
		    !text_after(*entry, "TERMINAL_CONTAINER_"))
			continue;

		const char *name = arena_copy(memory, *entry, strcspn(*entry, "="));
		bool is_known = !launcher_variable(name);

		for (enum setting_name setting = 0; setting < SETTING_COUNT; setting++)
			is_known |= keys[setting].variable && streq(keys[setting].variable, name);
		if (!is_known)
			strings_add(memory, &config->warnings,
				    format("ignoring %s, which Gangway does not act on; gangway(1) "
					   "lists its own variables",
					   name));
	}
}

struct config config_load(const char *path, bool gateway)
{
	struct config config = { .path = path ? launcher_expand_home(path)
					      : format("%s/config.yaml",
						       launcher_config_directory()),
				 .gateway = gateway };
	const struct node *root = read_document(&config, path != NULL);

	config.directory = dirname(arena_string(memory, config.path));
	for (enum setting_name name = 0; name < SETTING_COUNT; name++)
		read_setting(&config, root, name);
	warn_of_other_keys(&config, yaml_get(root, "terminal"));
	warn_of_other_variables(&config);
	return config;
}

bool config_option(struct args *args, struct config_options *options)
{
	return args_text(args, "config", 0, &options->path) ||
	       args_text(args, "context", 0, &options->context);
}

bool config_is_gateway(const struct config_options *options)
{
	if (options->context && !streq(options->context, "gateway") &&
	    !streq(options->context, "terminal"))
		die(ERROR_BAD_USAGE, "unknown context '%.64s'; use gateway or terminal",
		    options->context);
	return options->context && streq(options->context, "gateway");
}

bool config_backend_usable(const struct config *config, struct problem *problem)
{
	static const char *const others[] = { "local", "ssh",	  "singularity",
					      "modal", "daytona", NULL };
	const struct setting *backend = &config->settings[SETTING_BACKEND];
	const char *key = config->gateway ? "gateway.terminal_backend" : backend->origin;

	if (streq(backend->text, "docker"))
		return true;
	if (text_index(others, backend->text) < 0)
		return problem_fail(
			problem, ERROR_UNKNOWN_BACKEND,
			"%s names the unknown backend '%.64s'; the valid ones are docker, local, "
			"ssh, singularity, modal and daytona, and Gangway runs only docker",
			backend->origin, backend->text);
	return problem_fail(problem, ERROR_BACKEND_REFUSED,
			    "the %s's backend is '%s' (from %s), %s; set %s to docker",
			    config->gateway ? "gateway" : "terminal", backend->text,
			    backend->origin,
			    streq(backend->text, "local")
				    ? "which would run commands on the host with no sandbox"
				    : "which Gangway does not run",
			    key);
}

void config_forwarding(const struct config *config, struct forwarding *forwarding)
{
	forwarding->default_dotenv = format("%s/.env", config->directory);
	EACH(name, config->settings[SETTING_PASSTHROUGH].list)
		forward_add(forwarding, *name, NULL, SOURCE_SHELL);
	EACH(name, config->settings[SETTING_FORWARD_ENV].list)
		forward_add(forwarding, *name, NULL, SOURCE_SHELL);
}
