/*
 * What the record of a request says. A caller's free text is bounded and redacted here. The names
 * and the paths that the policy has allowed stay as they are. json_line keeps all of it on one
 * line, and harmless to a terminal.
 */
#include "audit/format/format.h"
#include "audit/redact/fields.h"
#include "audit/redact/fingerprint.h"
#include "model/held.h"
#include "policy/names.h"
#include "policy/spec_json.h"

#include <inttypes.h>

#define ARGV_ROOM (8 * KIB - 32) /* and the mark of a cut */
#define TEXT_ROOM KIB
#define DENIED_NAMES 32

static void add_if_given(struct draft *draft, const char *field, const char *text)
{
	if (text && *text)
		draft_add(draft, field, text, TEXT_ROOM);
}

/* For an item of a list. */
static const char *redacted(struct draft *draft, const char *field, size_t index, const char *text)
{
	return draft_redact(draft, field, index, (strings){ &text, 1 }, TEXT_ROOM).words.v[0];
}

static void add_argv(struct draft *draft, strings argv)
{
	const struct redaction redaction = draft_redact(draft, "argv", 0, argv, ARGV_ROOM);

	json_add_texts(draft->record, "argv", redaction.words);
	if (redaction.cut.length)
		json_add_bool(draft->record, "argv_truncated", true);
}

/* The policy has taken the value from each one that it dropped. */
static void add_variables(json *env, json *dropped, variables judged)
{
	EACH(variable, judged) {
		if (!variable->value) {
			json_add_text(dropped, NULL, variable->name);
			continue;
		}

		json *entry = json_add_object(env, NULL);

		json_add_text(entry, "name", variable->name);
		json_add_text(entry, "kind", variable_kind_names[variable->kind]);
		json_add_text(entry, "source", variable_source_names[variable->source]);
		if (*variable->value)
			json_add_text(entry, "fingerprint", variable->value);
		else
			json_add_bool(entry, "minted", true);
	}
}

static void add_list_if_any(struct draft *draft, const char *field, strings texts)
{
	json *list = texts.n ? json_add_array(draft->record, field) : NULL;

	EACH(text, texts)
		json_add_text(list, NULL, redacted(draft, field, json_length(list), *text));
}

static void add_options(struct draft *draft, const struct spec_options *options)
{
	struct arena *arena = draft->arena;
	strings ports = { 0 }, links = { 0 }, hosts = { 0 }, ulimits = { 0 }, joins = { 0 };

	EACH(route, options->ports)
		strings_add(arena, &ports, route_text(arena, route));
	EACH(link, options->links)
		strings_add(arena, &links, link_text(arena, link));
	EACH(join, options->joins)
		strings_add(arena, &joins, join->network);
	EACH(host, options->hosts)
		strings_add(arena, &hosts, arena_format(arena, "%s:%s", host->name, host->value));
	EACH(ulimit, options->ulimits)
		strings_add(arena, &ulimits,
			    arena_format(arena, "%s=%" PRIu64 ":%" PRIu64,
					 ulimit_names[ulimit->resource], ulimit->soft,
					 ulimit->hard));
	add_if_given(draft, "hostname", options->hostname);
	add_list_if_any(draft, "ports", ports);
	add_list_if_any(draft, "links", links);
	/* These are names that the policy has judged, and `trace` must be able to match them. */
	if (joins.n)
		json_add_texts(draft->record, "joins", joins);
	if (options->kept)
		json_add_text(draft->record, "kept", options->kept);
	if (options->docker_socket)
		json_add_bool(draft->record, "docker_socket", true);
	add_list_if_any(draft, "repos", options->repos);
	add_list_if_any(draft, "hosts", hosts);
	add_list_if_any(draft, "ulimits", ulimits);
	add_list_if_any(draft, "tmpfs", options->wanted_tmpfs);
}

/* Read as the guest reads them, so that the record has only what applied. */
static void add_command_settings(struct draft *draft, const struct command *command,
				 const struct spec_options *options)
{
	const char *linked_from = command->linked_from;

	if (command->flags & COMMAND_BUILTIN) {
		json_add_bool(draft->record, "builtin", true);
		add_list_if_any(draft, "links", (strings){ &linked_from, linked_from != NULL });
	} else {
		add_if_given(draft, "as_user",
			     command->user && !(command->flags & COMMAND_SHELL) ? command->user
										: options->user);
	}
	if ((command->flags & (COMMAND_DETACH | COMMAND_MAIN)) == COMMAND_DETACH)
		add_if_given(draft, "job", command->job);
	if (command->flags & COMMAND_MAIN && command->held_back)
		json_add_bool(draft->record, "held_back", true);
	if (command->flags & COMMAND_MAIN && command->check.n)
		json_add_texts(
			draft->record, "health_check",
			draft_redact(draft, "health_check", 0, command->check, ARGV_ROOM).words);
	if (command->flags & COMMAND_MAIN && options->supervision.restart)
		json_add_bool(draft->record, "restarts", true);
}

static void add_sandbox_id(struct draft *draft, const struct sandbox_info *sandbox)
{
	json_add_text(draft->record, "sandbox_id",
		      arena_format(draft->arena, "%.*s", SHORT_ID_LENGTH, sandbox->id));
}

/* Only that of a granted sandbox, or a caller could put any job's ID on a record. */
static void add_allocation(struct draft *draft, const struct sandbox_info *sandbox)
{
	if (sandbox->spec.options.allocation)
		json_add_text(draft->record, "allocation", sandbox->spec.options.allocation);
}

static void add_protection(struct draft *draft, const struct request_event *event)
{
	const struct protection *protection = &event->message.work.protection;
	bool has_files = false, has_writable_files = false;

	EACH(mount, event->sandbox.spec.mounts) {
		has_files |= mount->kind == MOUNT_BIND || mount->kind == MOUNT_WORKSPACE;
		has_writable_files |=
			!mount->read_only && mount->type != TYPE_SOCKET && !mount_is_volume(mount);
	}
	if (has_files && protection->search == SEARCH_NONE)
		json_add_bool(draft->record, "search_stopped_short", true);
	if (!has_writable_files)
		return;
	if (!protection_has_guard(protection) || event->sandbox.spec.options.unguarded)
		json_add_bool(draft->record, "unguarded", true);
	else if (!protection->watches_all)
		json_add_bool(draft->record, "guard_stopped_short", true);
}

/*
 * A path may hold a credential of its sandbox. Once that has gone, we could not recognise one, so
 * the path is left out.
 */
static const char *shown_path(struct draft *draft, const struct request_event *event,
			      const char *field, size_t index, const char *path)
{
	return *event->sandbox.name ? redacted(draft, field, index, path) : "";
}

static void add_file_secrets(struct draft *draft, const struct request_event *event,
			     variables found, enum search_extent search)
{
	json *list = found.n ? json_add_array(draft->record, "secrets") : NULL;

	if (search == SEARCH_STOPPED_SHORT)
		json_add_bool(draft->record, "search_stopped_short", true);
	EACH(secret, found) {
		size_t index = json_length(list);
		const char *colon = strchr(secret->name, ':');
		json *entry = json_add_object(list, NULL);

		json_add_text(entry, "path",
			      shown_path(draft, event, "secrets", index, secret->path));
		json_add_text(entry, "name",
			      redacted(draft, "secrets", index, colon ? colon + 1 : secret->name));
		json_add_text(entry, "kind", secret->kind == VARIABLE_HELD ? "held" : "exposed");
		json_add_text(entry, "fingerprint", secret->value);
	}
}

/* Of a sandbox that has gone, there is no name, and the id is the caller's word. */
static void add_guard(struct draft *draft, const struct request_event *event)
{
	const struct sandbox_info *sandbox = &event->sandbox;
	const struct guard_request *guard = &event->message.guard;
	json *actions = json_add_array(draft->record, "actions");

	add_if_given(draft, "sandbox", sandbox->name);
	if (!*sandbox->name)
		json_add_bool(draft->record, "sandbox_gone", true);
	if (strlen(sandbox->id) > SHORT_ID_LENGTH && text_made_of(sandbox->id, HEX_DIGITS))
		add_sandbox_id(draft, sandbox);
	add_allocation(draft, sandbox);
	EACH(action, guard->actions) {
		size_t index = json_length(actions);
		json *entry = json_add_object(actions, NULL);

		json_add_text(entry, "action", *action->value ? "set-aside" : "setuid-removed");
		json_add_text(entry, "path",
			      shown_path(draft, event, "actions", index, action->name));
		if (*action->value)
			json_add_text(entry, "to",
				      shown_path(draft, event, "actions", index, action->value));
	}
	add_file_secrets(draft, event, guard->secrets, guard->search);
}

/* A name, or empty. All of the command is searched, and not only what the record keeps of it. */
static const char *typed_held_value(struct arena *arena, const struct request_event *event)
{
	const struct command *command = &event->message.work.command;
	const char *others[] = { command->workdir, command->job, command->user };
	strings words = { 0 };
	secrets held = { 0 };

	EACH(secret, event->secrets)
		if (secret->length >= SHORTEST_TYPED_VALUE &&
		    strings_have(event->held_names, secret->name))
			*PUSH(arena, held) = *secret;
	if (!held.n)
		return "";
	EACH(word, command->argv)
		strings_add(arena, &words, *word);
	EACH(word, command->check)
		strings_add(arena, &words, *word);
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		strings_add(arena, &words, text_or_empty(others[i]));
	return redact_first_value(arena, held, words);
}

static void add_creation(struct draft *draft, const struct sandbox_info *sandbox)
{
	json_add_text(draft->record, "container", sandbox->container);
	json_add_spec(draft->record, &sandbox->spec);
	json_add_bool(draft->record, "disk_enforced", sandbox->disk_enforced);
	add_options(draft, &sandbox->spec.options);

	json *labels = json_add_object(draft->record, "labels");
	json *narrowed = json_add_array(draft->record, "narrowed");

	/* Readers of the log find these two among the labels. */
	if (sandbox->spec.options.task_hash)
		json_add_text(labels, "gangway.shape",
			      redacted(draft, "labels", 0, sandbox->spec.options.task_hash));
	if (sandbox->spec.options.is_build_step)
		json_add_text(labels, "gangway.build", "1");
	EACH(label, sandbox->spec.labels) {
		size_t index = (size_t)json_object_object_length(labels);
		const char *name = redacted(draft, "label_name", index, label->name);

		/* Two names may read the same by now, and neither label may be lost. */
		while (json_member(labels, name, json_type_string))
			name = arena_format(draft->arena, "%s (%zu)", name, index);
		json_add_text(labels, name, redacted(draft, "labels", index, label->value));
	}
	EACH(text, sandbox->spec.narrowed)
		if (**text)
			json_add_text(narrowed, NULL,
				      redacted(draft, "narrowed", json_length(narrowed), *text));
}

static void add_work(struct draft *draft, const struct request_event *event)
{
	const struct sandbox_info *sandbox = &event->sandbox;
	const struct command *command = &event->message.work.command;
	const struct protection *protection = &event->message.work.protection;
	json *record = draft->record;
	OWNED_JSON json *dropped = json_object_new_array();

	json_add_text(record, "profile", sandbox->spec.profile);
	json_add_text(record, "sandbox", sandbox->name);
	add_sandbox_id(draft, sandbox);
	json_add_text(record, "image", sandbox->image);
	json_add_text(record, "image_id", sandbox->image_id);
	add_if_given(draft, "base", sandbox->spec.options.base);
	add_allocation(draft, sandbox);
	if (*sandbox->container) {
		add_creation(draft, sandbox);
		add_protection(draft, event);
	}
	add_file_secrets(draft, event, protection->secrets, protection->search);
	if (command->argv.n)
		add_argv(draft, command->argv);
	if (command->flags & COMMAND_SHELL)
		json_add_bool(record, "shell", true);
	if (command->flags & COMMAND_DETACH)
		json_add_bool(record, "detached", true);
	add_command_settings(draft, command, &sandbox->spec.options);
	add_if_given(draft, "workdir", command->workdir);
	if (command->argv.n && command->timeout)
		json_add_thousandths(record, "timeout", command->timeout);

	json *env = json_add_array(record, "env");

	add_variables(env, dropped, event->message.work.spec.env);
	add_variables(env, dropped, command->env);
	if (json_length(dropped))
		json_add(record, "dropped", json_object_get(dropped));
}

/* Its settings stand apart, since readers take a record with a network for a start. */
static void add_spare(struct draft *draft, const struct request_event *event)
{
	const struct sandbox_info *spare = &event->sandbox;

	json_add_text(draft->record, "profile", spare->spec.profile);
	add_sandbox_id(draft, spare);
	json_add_text(draft->record, "image", spare->image);
	json_add_text(draft->record, "image_id", spare->image_id);
	json_add_text(draft->record, "container", spare->container);
	json_add_spec(json_add_object(draft->record, "settings"), &spare->spec);
}

/* Names only: nothing crossed. A bad name is left out, as it may be a value in the wrong place. */
static size_t add_denied_variables(struct draft *draft, json *env, variables asked)
{
	size_t left_out = 0;

	EACH(variable, asked) {
		size_t index = json_length(env);

		if (index >= DENIED_NAMES || !name_fits_variable(variable->name)) {
			left_out++;
			continue;
		}

		json *entry = json_add_object(env, NULL);

		json_add_text(entry, "name", redacted(draft, "env", index, variable->name));
		json_add_text(entry, "source", variable_source_names[variable->source]);
	}
	return left_out;
}

static void add_texts_if_any(json *record, const char *key, strings texts)
{
	if (texts.n)
		json_add_texts(record, key, texts);
}

/* Whatever the request, a denial has the members of one for work. */
static struct request as_work(const struct message *message, struct arena *arena)
{
	struct request work = { 0 };

	if (operation_is_work(message->operation))
		return message->work;
	if (message->operation == OP_STOP)
		work.name = message->stop.sandbox;
	if (message->operation == OP_SAVE)
		work.name = message->save.sandbox;
	if (message->operation == OP_GUARD)
		work.name = message->guard.sandbox;
	if (message->operation == OP_JOIN || message->operation == OP_LEAVE)
		work.name = message->join.sandbox;
	if (message->operation == OP_APPROVE) {
		work.name = message->approval.sandbox;
		strings_add(arena, &work.command.argv,
			    message->approval.revokes ? "revoke" : "allow");
		strings_add(arena, &work.command.argv, message->approval.host);
	}
	if (message->operation == OP_ALLOCATE) {
		strings_add(arena, &work.command.argv, message->allocation.action);
		strings_add(arena, &work.command.argv, message->allocation.allocation.id);
	}
	return work;
}

static void add_denial(struct draft *draft, const struct request_event *event)
{
	const struct problem *problem = &event->problem;

	draft->denied = true;
	json_add_text(draft->record, "reason", error_words[problem->code]);
	if (*problem->rule)
		json_add_text(draft->record, "rule", problem->rule);
	add_if_given(draft, "message", problem->message);
	if (event->kind == RECORD_UNREAD)
		return;
	/* The cache gives way as a save is prepared, and that is not taken back. */
	if (event->kind == RECORD_SAVE)
		add_texts_if_any(draft->record, "deleted", event->change.deleted);

	const struct request request = as_work(&event->message, draft->arena);
	json *env = json_add_array(draft->record, "env");
	size_t left_out = add_denied_variables(draft, env, request.spec.env);

	left_out += add_denied_variables(draft, env, request.command.env);
	if (left_out)
		json_add_number(draft->record, "env_left_out", left_out);
	add_if_given(draft, "profile", event->profile);
	add_if_given(draft, "sandbox", request.name);
	add_if_given(draft, "name", event->resource.name);
	add_if_given(draft, "image", event->image);
	add_if_given(draft, "allocation", event->allocation);
	add_list_if_any(draft, "devices", event->devices);
	draft->withheld = request.withheld;
	add_argv(draft, event->without_command ? (strings){ 0 } : request.command.argv);
	if (event->without_command)
		json_add_bool(draft->record, "argv_truncated", true);
}

/* A value that was read from a file may have been forwarded with its line's end. */
static pairs traces_of(struct arena *arena, keyring keys, const char *value)
{
	static const char *const endings[] = { "", "\n", "\r\n", "\r" };
	strings forms = { 0 };
	pairs traces = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		strings_add(arena, &forms, arena_format(arena, "%s%s", value, endings[i]));
	strings_add_once(arena, &forms, secret_as_host(arena, value));
	EACH(form, forms)
		EACH(key, keys)
			*PUSH(arena, traces) =
				(struct pair){ key->id, fingerprint_of(arena, key->bytes, *form,
								       strlen(*form)) };
	return traces;
}

static pairs add_trace(struct draft *draft, const char *value, keyring keys)
{
	json_add_text(draft->record, "fingerprint",
		      fingerprint_of(draft->arena, keys.v->bytes, value, strlen(value)));
	/* No longer value is ever forwarded, and each key costs its hashing. */
	return traces_of(draft->arena,
			 strlen(value) <= MAX_VALUE_SIZE ? keys : (keyring){ keys.v, 1 }, value);
}

static void add_prune(json *record, const struct prune_request *prune)
{
	json_add_number(record, "first_seq", prune->first_seq);
	json_add_number(record, "last_seq", prune->last_seq);
	json_add_number(record, "files", prune->files);
	json_add_text(record, "head", prune->head);
	json_add_text(record, "before", prune->before);
	if (*prune->archive)
		json_add_text(record, "archive", prune->archive);
	if (*prune->fault)
		json_add_text(record, "fault", prune->fault);
}

/* A save or a tag. These texts are images' names, and what earlier records have. */
static void add_new_image(struct draft *draft, const struct request_event *event)
{
	const struct image_change *change = &event->change;
	json *record = draft->record;

	json_add_text(record, "profile", event->profile);
	json_add_text(record, "image", change->image);
	json_add_text(record, "image_id", change->image_id);
	json_add_text(record, "from_image_id", change->from_image_id);
	json_add_text(record, "base", change->base);
	json_add_texts(record, "names", change->names);
	json_add_texts(record, "credentials", change->credentials);
	add_texts_if_any(record, "held", change->held);
	add_texts_if_any(record, "copied_from", change->copied_from);
	add_texts_if_any(record, "replaced", change->replaced);
	add_texts_if_any(record, "deleted", change->deleted);
	if (event->kind != RECORD_SAVE)
		return;
	json_add_text(record, "sandbox", event->sandbox.name);
	add_sandbox_id(draft, &event->sandbox);
	add_allocation(draft, &event->sandbox);
	json_add_number(record, "size", change->size);
}

static void add_approval(struct draft *draft, const struct request_event *event)
{
	const struct sandbox_info *sandbox = &event->sandbox;
	const struct approval *approval = &event->approval;

	json_add_text(draft->record, "action", approval->until ? "allowed" : "revoked");
	draft_add(draft, "host", approval->host, TEXT_ROOM);
	json_add_text(draft->record, "profile", sandbox->spec.profile);
	json_add_text(draft->record, "sandbox", sandbox->name);
	add_sandbox_id(draft, sandbox);
	json_add_number(draft->record, "owner", sandbox->owner.uid);
	json_add_text(draft->record, "owner_name", sandbox->owner.name);
	if (approval->until)
		format_add_time(draft->record, "until", approval->until);
}

/* Returns the traces, if the request asks for any. */
static pairs add_allowed(struct draft *draft, const struct request_event *event, keyring keys)
{
	const struct message *message = &event->message;

	switch (event->kind) {
	case RECORD_RUN:
	case RECORD_START:
	case RECORD_EXEC:
		add_work(draft, event);
		break;
	case RECORD_SPARE:
		add_spare(draft, event);
		break;
	case RECORD_SURVEY:
	case RECORD_PULL:
		add_allocation(draft, &event->sandbox);
		json_add_text(draft->record, "profile", event->profile);
		json_add_text(draft->record, "image", event->image);
		break;
	case RECORD_SAVE:
	case RECORD_TAG:
		add_new_image(draft, event);
		break;
	case RECORD_RMI:
		json_add_number(draft->record, "owner", message->rmi.owner);
		json_add_texts(draft->record, "names", event->change.names);
		add_texts_if_any(draft->record, "deleted", event->change.deleted);
		break;
	case RECORD_TRACE:
		return add_trace(draft, message->trace.value, keys);
	case RECORD_PRUNE:
		add_prune(draft->record, &message->prune);
		break;
	case RECORD_ALLOCATION:
		format_add_allocation(draft->record, &message->allocation);
		break;
	case RECORD_GUARD:
		add_guard(draft, event);
		break;
	case RECORD_APPROVAL:
		add_approval(draft, event);
		break;
	case RECORD_RESOURCE:
		format_add_resource(draft->record, &event->resource);
		if (message->operation == OP_JOIN) {
			json_add_text(draft->record, "sandbox", event->sandbox.name);
			add_sandbox_id(draft, &event->sandbox);
		}
		break;
	case RECORD_STOP: /* one that is allowed is recorded as a notice */
	case RECORD_UNREAD:
	case RECORD_NONE:
	case RECORD_KINDS:
		break;
	}
	return (pairs){ 0 };
}

#define RECORD_WORD(name, word) [name] = (word),

struct formatted format_request(struct arena *arena, const struct request_event *event,
				keyring keys)
{
	static const char *const words[] = { REQUEST_EVENTS(RECORD_WORD) };
	const bool is_denied = event->problem.code != ERROR_NONE;
	/* These three kinds have no `decision`, since nothing of the caller's runs. */
	const bool is_a_decision = event->kind != RECORD_SURVEY && event->kind != RECORD_SPARE &&
				   event->kind != RECORD_GUARD;
	OWNED_JSON json *record = json_object_new_object();
	struct draft draft = {
		arena, record, { event->secrets, event->listed_names }, keys.v->bytes
	};
	struct formatted formatted = { 0 };

	json_add_text(record, "event",
		      event->kind == RECORD_RESOURCE ? resource_kind_names[event->resource.kind]
						     : words[event->kind]);
	if (is_denied || is_a_decision)
		json_add_text(record, "decision", is_denied ? "deny" : "allow");
	json_add_number(record, "uid", event->uid);
	json_add_text(record, "user", event->user);
	json_add_number(record, "pid", event->pid);
	json_add_text(record, "policy", event->policy);
	if (event->parent)
		json_add_text(record, "parent",
			      arena_format(arena, "%.*s", SHORT_ID_LENGTH, event->parent));
	if (operation_is_work(event->message.operation) &&
	    streq(event->message.work.context, "gateway"))
		json_add_text(record, "context", "gateway");
	if (is_denied)
		add_denial(&draft, event);
	else
		formatted.traces = add_allowed(&draft, event, keys);
	formatted.is_too_large = draft.is_too_large;
	formatted.members = json_line(arena, record);
	if (!is_denied && event->kind == RECORD_EXEC)
		formatted.typed_held = typed_held_value(arena, event);
	return formatted;
}
