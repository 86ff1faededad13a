/*
 * The proxy's records. Whose they are comes from the broker. The rest is a sandbox's text, by way
 * of its worker and its proxy link, and is bounded here. The host, the method and the path
 * are also redacted.
 */
#include "audit/format/format.h"
#include "audit/redact/fields.h"
#include "audit/redact/spans.h"
#include "ipc/proxy_link.h"
#include "policy/egress/rule.h"

#define NAME_ROOM 256
#define PATH_ROOM KIB
#define SHORTEST_TOKEN 16
#define LONGEST_COMMIT 64

static const char *const event_names[EVENT_KINDS] = {
	[EVENT_CONNECT] = "connect",   [EVENT_USE] = "use",	  [EVENT_TRAFFIC] = "traffic",
	[EVENT_UNTOLD] = "suppressed", [EVENT_LOOKUP] = "lookup", [EVENT_LOST] = "proxy-lost",
	[EVENT_MINT] = "mint",
};

static bool is_a_decision(const struct proxy_event *event)
{
	return event->kind == EVENT_CONNECT || event->kind == EVENT_USE ||
	       event->kind == EVENT_LOOKUP || event->kind == EVENT_MINT;
}

static void add_subject(struct draft *draft, const struct traffic_events *traffic,
			const struct proxy_event *event)
{
	const struct sandbox_info *sandbox = &traffic->sandbox;
	json *record = draft->record;

	json_add_text(record, "event", event_names[event->kind]);
	if (is_a_decision(event))
		json_add_text(record, "decision", event->refusal ? "deny" : "allow");
	json_add_number(record, "uid", sandbox->owner.uid);
	json_add_text(record, "user", sandbox->owner.name);
	if (is_a_decision(event))
		json_add_text(record, "policy", traffic->policy);
	json_add_text(record, "profile", sandbox->spec.profile);
	json_add_text(record, "sandbox", sandbox->name);
	json_add_text(record, "sandbox_id",
		      arena_format(draft->arena, "%.*s", SHORT_ID_LENGTH, sandbox->id));
	if (sandbox->spec.options.allocation)
		json_add_text(record, "allocation", sandbox->spec.options.allocation);
}

static void add_if_given(struct draft *draft, const char *key, const char *text)
{
	if (*text)
		json_add_text(draft->record, key,
			      arena_format(draft->arena, "%.*s", NAME_ROOM, text));
}

static void add_credential(struct draft *draft, const struct proxy_event *event)
{
	add_if_given(draft, "name", event->name);
	add_if_given(draft, "fingerprint", event->fingerprint);

	json *parts = event->details.with.n ? json_add_array(draft->record, "with") : NULL;

	EACH(part, event->details.with) {
		struct draft entry = { draft->arena, json_add_object(parts, NULL) };

		add_if_given(&entry, "name", part->name);
		add_if_given(&entry, "fingerprint", part->value);
	}
}

static const char *redacted(struct draft *draft, const char *field, size_t index, const char *text)
{
	return draft_redact(draft, field, index, (strings){ &text, 1 }, NAME_ROOM).words.v[0];
}

static const char *as_commit(const char *text)
{
	return text_made_of(text, HEX_DIGITS) && strlen(text) <= LONGEST_COMMIT ? text : "";
}

static void add_git(struct draft *draft, const struct event_details *details)
{
	draft_add(draft, "repo", details->repo, NAME_ROOM);

	json *refs = details->refs.n ? json_add_array(draft->record, "refs") : NULL;

	EACH(change, details->refs) {
		const size_t index = json_length(refs);
		json *entry = json_add_object(refs, NULL);

		json_add_text(entry, "ref", redacted(draft, "refs", index, change->ref));
		json_add_text(entry, "old", as_commit(change->old_commit));
		json_add_text(entry, "new", as_commit(change->new_commit));
	}
	if (details->has_unread_refs)
		json_add_bool(draft->record, "refs_incomplete", true);
}

static void add_minting(struct draft *draft, const struct traffic_events *traffic,
			const struct proxy_event *event)
{
	const strings repos = traffic->sandbox.spec.options.repos;

	add_credential(draft, event);
	if (event->details.expires)
		format_add_time(draft->record, "expires", event->details.expires);

	json *list = repos.n ? json_add_array(draft->record, "repos") : NULL;

	EACH(repo, repos)
		json_add_text(list, NULL, redacted(draft, "repos", json_length(list), *repo));
	add_if_given(draft, "reason", refusal_words[event->refusal]);
}

static void add_decision(struct draft *draft, const struct proxy_event *event)
{
	json_add_number(draft->record, "port", event->port);
	add_if_given(draft, "address", event->address);
	add_credential(draft, event);
	if (*event->method) {
		draft_add(draft, "method", event->method, NAME_ROOM);
		if (draft_add(draft, "path", event->path, PATH_ROOM))
			json_add_bool(draft->record, "path_truncated", true);
	}
	if (event->details.repo)
		add_git(draft, &event->details);
	add_if_given(draft, "reason", refusal_words[event->refusal]);
}

/*
 * With a quote missing, curl takes a token for a host. That is looked for as it was spelled, so
 * that it can be traced. No real host's name is one long word of letters and digits.
 */
static void add_host(struct draft draft, const char *spelled)
{
	struct arena *arena = draft.arena;
	const secrets of_sandbox = draft.redactor.known;
	secrets *known = &draft.redactor.known;
	struct secret whole;

	*known = (secrets){ 0 };
	EACH(secret, of_sandbox)
		*PUSH(arena, *known) = *secret;
	if (!strchr(spelled, '.') &&
	    looks_random(spelled, spelled + strlen(spelled), SHORTEST_TOKEN) &&
	    !redact_has_secret(arena, &draft.redactor, spelled) &&
	    secret_of(&(struct variable){ "", spelled }, &whole))
		*PUSH(arena, *known) = whole;
	draft_add(&draft, "host",
		  redact_has_secret(arena, &draft.redactor, spelled)
			  ? spelled
			  : egress_host_as_usual(arena, spelled),
		  NAME_ROOM);
}

static const char *format_event(struct arena *arena, const struct traffic_events *traffic,
				const struct proxy_event *event, const uint8_t *key)
{
	OWNED_JSON json *record = json_object_new_object();
	struct draft draft = {
		arena, record, { traffic->secrets, traffic->sandbox.credentials }, key
	};

	add_subject(&draft, traffic, event);
	if (event->kind == EVENT_UNTOLD)
		json_add_number(record, "count", event->count & INT64_MAX);
	if ((is_a_decision(event) && event->kind != EVENT_MINT) || event->kind == EVENT_TRAFFIC)
		add_host(draft, event->host);
	if (event->kind == EVENT_MINT)
		add_minting(&draft, traffic, event);
	else if (is_a_decision(event))
		add_decision(&draft, event);
	if (event->kind == EVENT_TRAFFIC) {
		json_add_number(record, "sent", event->sent);
		json_add_number(record, "received", event->received);
	}
	return draft.is_too_large ? NULL : json_line(arena, record);
}

const char *format_traffic(struct arena *arena, const struct traffic_events *traffic,
			   const uint8_t *key)
{
	struct wire events = wire_reader(arena, (char *)traffic->events.data, traffic->events.size);
	strings lines = { 0 };

	do {
		struct proxy_event event = { 0 };

		proxy_wire_whole_event(&events, &event);
		if (events.failed || lines.n == MAX_EVENTS_AT_ONCE)
			return NULL;
		strings_add(arena, &lines, format_event(arena, traffic, &event, key));
		if (!lines.v[lines.n - 1])
			return NULL;
	} while (!wire_done(&events));
	return strings_join(arena, lines, "\n");
}
