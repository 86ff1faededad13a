#include "launcher/agents/description.h"

#include "common/directory.h"
#include "launcher/base/embed.h"
#include "launcher/base/program.h"
#include "launcher/requests/own_client.h"
#include "policy/load/schema.h"
#include "policy/names.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stddef.h>

#define SUFFIX ".yaml"

EMBED(claude_yaml, "launcher/agents/shipped/claude.yaml");
EMBED(codex_yaml, "launcher/agents/shipped/codex.yaml");
EMBED(gemini_yaml, "launcher/agents/shipped/gemini.yaml");

static const struct pair shipped[] = {
	{ "claude", claude_yaml },
	{ "codex", codex_yaml },
	{ "gemini", gemini_yaml },
};

/* Any text, with its newlines. */
static bool read_block(const struct yaml_source *source, const struct node *node,
		       const struct field *field, void *out)
{
	*(const char **)out = node->text;
	return schema_expect(source, node, field->key, NODE_SCALAR);
}

static bool read_env(const struct yaml_source *source, const struct node *node,
		     const struct field *field, void *out)
{
	if (!schema_expect(source, node, field->key, NODE_MAP))
		return false;
	EACH(entry, node->entries) {
		struct pair *pair = PUSH(memory, *(pairs *)out);

		if (!schema_text(source, entry->key, field, &pair->name) ||
		    !read_block(source, entry->value, field, &pair->value))
			return false;
	}
	return true;
}

#define VARIABLE .valid = name_fits_variable, .expected = "a variable's name"

static const struct field build_fields[] = {
	{ "dockerfile", read_block, offsetof(struct agent_build, dockerfile), true },
	{ "images", schema_texts, offsetof(struct agent_build, images) },
	{ "egress", schema_texts, offsetof(struct agent_build, egress) },
	{ 0 },
};

static const struct field fields[] = {
	{ "command", schema_texts, offsetof(struct agent, command), true },
	{ "image", schema_text, offsetof(struct agent, image) },
	{ "key", schema_text, offsetof(struct agent, key), VARIABLE },
	{ "hosts", schema_texts, offsetof(struct agent, hosts) },
	{ "login", schema_text, offsetof(struct agent, login) },
	{ "env", read_env, offsetof(struct agent, env), VARIABLE },
	{ "setup", read_block, offsetof(struct agent, setup) },
	{ "build", schema_map, offsetof(struct agent, build), .fields = build_fields },
	{ 0 },
};

static struct agent parse(const char *name, const char *path, const char *text, size_t size)
{
	struct agent agent = { name, format("gangway-agent-%s", name) };
	struct problem problem;
	const struct yaml_source source = { path, ERROR_BAD_CONFIG, true, memory, &problem };
	const struct node *root = yaml_load(&source, text, size);

	if (!root ||
	    !schema_map(&source, root, &(struct field){ "an agent", .fields = fields }, &agent))
		die_of(&problem);
	if (!agent.command.n || (agent.key && !agent.hosts.n))
		die(ERROR_BAD_CONFIG, "%s: %s", path,
		    agent.command.n ? "'key' needs 'hosts'; list those that the key is for"
				    : "'command' is empty; name the agent's program");
	return agent;
}

/* The site's lie beside the policy. */
static strings folders(void)
{
	struct broker_status status = { 0 };
	struct problem problem;

	if (!client_status(own_client(), &status, &problem))
		die_of(&problem);
	return program_words(WORDS(format("%s/agents", launcher_config_directory()),
				   format("%s/agents", dirname(status.policy_path))),
			     NULL);
}

static _Noreturn void fail_to_find(const char *name, strings places)
{
	strings known = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(shipped); i++)
		strings_add(memory, &known, shipped[i].name);
	EACH(place, places) {
		OWNED_FD int folder = open(*place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		strings files = { 0 };

		directory_list(memory, folder, &files);
		EACH(file, files)
			if (text_ends_with(*file, SUFFIX))
				strings_add_once(
					memory, &known,
					arena_copy(memory, *file, strlen(*file) - strlen(SUFFIX)));
	}
	die(ERROR_NO_SUCH_AGENT,
	    "there is no agent '%.100s'; choose among %.300s, or describe it in %s/NAME" SUFFIX,
	    name, strings_join(memory, known, ", "), places.v[0]);
}

struct agent agent_named(const char *name)
{
	const strings places = folders();

	/* It becomes part of an image's name. */
	if (!text_made_of(name, LOWER_CASE DIGITS "-") || *name == '-' || strlen(name) > 32)
		fail_to_find(name, places);
	EACH(place, places) {
		const char *path = format("%s/%s" SUFFIX, *place, name);
		size_t size = 0;
		const char *text = launcher_read_file(path, YAML_MAX_SIZE, &size);

		if (text)
			return parse(name, path, text, size);
		/* The policy's own directory may be root's alone. */
		if (errno != ENOENT && (errno != EACCES || access(*place, F_OK) == 0))
			die(ERROR_BAD_CONFIG, "cannot read %s: %s; have it made readable", path,
			    strerror(errno));
	}
	for (size_t i = 0; i < ARRAY_LEN(shipped); i++)
		if (streq(shipped[i].name, name))
			return parse(name, name, shipped[i].value, strlen(shipped[i].value));
	fail_to_find(name, places);
}
