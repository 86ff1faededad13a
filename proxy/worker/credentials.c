/*
 * The one place where a value goes into traffic: over TLS, to one of its credential's exact hosts,
 * in one of its headers. Everywhere else a placeholder is ordinary text. The request is a
 * sandbox's.
 */
#include "proxy/worker/credentials.h"

#include "common/base64.h"
#include "common/threads.h"
#include "model/held.h"
#include "proxy/worker/config.h"
#include "proxy/worker/signing.h"

#include <sodium/utils.h>
#include <strings.h>

#define BASIC "Basic "
#define LONGEST_USER_NAME 24
/* Each takes memory for a copy of its value, and may take a record. */
#define MOST_FIELDS_FILLED 4

/* With these, a server acts on another method, path or host than the one that was judged. */
static const char *const overriding_fields[] = { "X-HTTP-Method-Override", "X-HTTP-Method",
						 "X-Method-Override",	   "X-Original-URL",
						 "X-Rewrite-URL",	   NULL };
static const char *const host_fields[] = { "X-Forwarded-Host", "X-Host", "Forwarded", NULL };

struct clearing {
	struct arena *arena;
	struct connection *connection;
	struct judged_request *judged;
	bool overrides;
	size_t filled;
	const struct credential
		*signer; /* a key of AWS's that the request is signed with, or NULL */
	const struct held_value *key_id;
};

/*
 * The header's own spelling, or NULL. To us X_Key is X-Key, but a value goes only under the latter.
 */
static const char *header_of(const struct credential *credential, const char *host,
			     const char *field)
{
	EACH(header, credential->scope.headers)
		if (head_name_is(field, *header) && held_scope_names_host(credential->scope, host))
			return *header;
	return NULL;
}

/* A field's text, and how to write it again. */
struct carried {
	const char *text;
	const char *scheme; /* if the text was in base64, what stood before that; otherwise NULL */
};

/*
 * Decodes Basic's login. Other base64 is decoded only if it holds a stand-in's stars: a registry
 * may answer with the value in base64 as a token, which its client then sends back.
 */
static struct carried decode_field(struct arena *arena, const char *field)
{
	bool is_basic = strncasecmp(field, BASIC, strlen(BASIC)) == 0;
	const char *encoded = field + (strchr(field, ' ') ? strcspn(field, " ") + 1 : 0);
	char *text = arena_alloc(arena, strlen(encoded));
	size_t size;

	if (sodium_base642bin((uint8_t *)text, strlen(encoded), encoded, strlen(encoded), " ",
			      &size, NULL, sodium_base64_VARIANT_ORIGINAL) < 0 ||
	    strlen(text) != size || !(is_basic || strstr(text, "****")))
		return (struct carried){ field };
	return (struct carried){ text,
				 is_basic ? BASIC
					  : arena_copy(arena, field, (size_t)(encoded - field)) };
}

static const char *encode_field(struct arena *arena, struct carried carried)
{
	if (!carried.scheme)
		return carried.text;
	return arena_format(arena, "%s%s", carried.scheme,
			    base64_encode(arena, carried.text, strlen(carried.text),
					  sodium_base64_VARIANT_ORIGINAL));
}

/* Where the text has the value's placeholder, or its stand-in as a word; or NULL. */
static const char *find_mark(const char *text, const char *host, const struct held_value *value,
			     const char **mark)
{
	const char *at = strstr(text, *mark = value->placeholder);

	if (at || !strchr(text, '*') || !(*mark = config_mask(host, value->value)) ||
	    !(at = strstr(text, *mark)))
		return at;
	return (at == text || strchr(" :=", at[-1])) && strchr(" :,;", at[strlen(*mark)]) ? at
											  : NULL;
}

/*
 * Whether there is no room beside the placeholder for a second credential: only a scheme or a name.
 */
static bool stands_alone(const char *text, const char *at, const char *placeholder, bool basic)
{
	const char *after = at + strlen(placeholder);
	size_t before = (size_t)(at - text);

	if (basic && !before)
		return *after == ':' && strlen(after) <= 1 + LONGEST_USER_NAME;
	return !*after && (!before || (before <= 1 + LONGEST_USER_NAME &&
				       strcspn(text, basic ? ":" : " ") == before - 1));
}

static void explain_refs(const struct clearing *clearing, const struct credential *credential,
			 enum refusal refusal)
{
	const struct held_request *request = &clearing->connection->request;

	EACH(change, request->git.refs) {
		const enum refusal own =
			refusal == REFUSAL_REF || refusal == REFUSAL_DELETION
				? held_scope_judge_ref(credential->scope, request, change)
				: refusal;

		strings_add(clearing->arena, &clearing->judged->ref_reasons,
			    own ? refusal_words[own] : "another ref was refused");
	}
}

static enum refusal judge_use(const struct clearing *clearing, const struct credential *credential)
{
	const struct held_request *request = &clearing->connection->request;
	enum refusal refusal = held_scope_judge(credential->scope, config.repos, request);

	if (!refusal && clearing->overrides &&
	    held_scope_restricts(credential->scope, request->host, request->port))
		refusal = REFUSAL_METHOD;
	if (refusal)
		explain_refs(clearing, credential, refusal);
	return refusal;
}

static enum refusal use(struct clearing *clearing, const struct credential *credential,
			const struct held_value *value)
{
	struct judged_request *judged = clearing->judged;
	struct arena *arena = clearing->arena;
	const struct git_request *git = &clearing->connection->request.git;
	const char *name = arena_string(arena, value->name);

	if ((git->action == GIT_PUSH || git->action == GIT_LFS_BATCH) && !git->is_read) {
		judged->need = NEED_GIT_BODY;
		return REFUSAL_NONE;
	}

	const enum refusal refusal = judge_use(clearing, credential);

	if (refusal) {
		judged->credential = name;
		return refusal;
	}
	strings_add_once(arena, &clearing->connection->uses, name);
	if (credential->scope.aws.n) {
		clearing->signer = credential;
		clearing->key_id = value;
		return REFUSAL_NONE;
	}
	if (!*value->value && value->from_policy) {
		judged->need = NEED_MINTING;
		judged->credential = name;
		return REFUSAL_NONE;
	}
	EACH(known, judged->uses)
		if (streq(known->name, name) && streq(known->fingerprint, value->fingerprint))
			return REFUSAL_NONE;
	*PUSH(arena, judged->uses) = (struct use){ name, arena_string(arena, value->fingerprint) };
	return REFUSAL_NONE;
}

/* Replaces the first placeholder that belongs here, and no other. */
static enum refusal fill_in(struct clearing *clearing, struct pair *field)
{
	struct connection *connection = clearing->connection;
	struct carried carried = decode_field(clearing->arena, field->value);
	const char *text = carried.text, *at, *mark, *lost = NULL;
	bool carries_credentials = head_name_among(field->name, egress_credential_headers);

	EACH(credential, config.credentials) {
		const char *header = header_of(credential, connection->host, field->name);

		carries_credentials |= header != NULL;
		if (!header || strcasecmp(header, field->name) != 0 ||
		    !held_scope_names_port(credential->scope, connection->host, connection->port))
			continue;
		lost = *credential->name ? credential->name : lost;
		EACH(value, config.values) {
			if (!streq(value->name, credential->name) ||
			    !(at = find_mark(text, connection->host, value, &mark)))
				continue;

			if (++clearing->filled > MOST_FIELDS_FILLED)
				return REFUSAL_MALFORMED;
			/* That field is written anew, once all the others are. */
			if (credential->scope.aws.n)
				return use(clearing, credential, value);

			carried.text = arena_format(clearing->arena, "%.*s%s%s", (int)(at - text),
						    text, value->value, at + strlen(mark));
			connection->has_other_credential |=
				!stands_alone(text, at, mark, carried.scheme && strchr(text, ':'));
			field->value = encode_field(clearing->arena, carried);
			return use(clearing, credential, value);
		}
	}
	connection->has_other_credential |= carries_credentials;
	/*
	 * Another credential's placeholder passes. One that we do not know would only earn a 401.
	 */
	EACH(value, config.values)
		if (strstr(text, value->placeholder))
			return REFUSAL_NONE;
	if (!lost || !strstr(text, PLACEHOLDER_MARK))
		return REFUSAL_NONE;
	clearing->judged->credential = arena_string(clearing->arena, lost);
	return REFUSAL_CREDENTIAL_MISSING;
}

/*
 * A host may send back any value that it has ever had, and we could not find one that is
 * compressed, or cut into ranges. S3's clients cannot do without ranges, so a signed
 * request keeps its own.
 */
static void prepare_for_the_answer(const struct clearing *clearing)
{
	struct judged_request *judged = clearing->judged;

	EACH(known, config.known)
		if (streq(known->host, clearing->connection->host))
			scrub_add(clearing->arena, &judged->scrub, known->value, known->stand_in,
				  known->from_policy);
	if (!judged->scrub.forms.n && !clearing->signer)
		return;
	head_drop_fields(
		clearing->arena, &judged->head.fields,
		(const char *const[]){ "Accept-Encoding", "Sec-WebSocket-Extensions", NULL });
	if (!clearing->signer)
		head_drop_fields(clearing->arena, &judged->head.fields,
				 (const char *const[]){ "Range", "If-Range", NULL });
	*PUSH(clearing->arena, judged->head.fields) =
		(struct pair){ "Accept-Encoding", "identity" };
}

static bool has_placeholder_for(const struct head *request, const char *host)
{
	EACH(value, config.values) {
		bool found = strstr(request->target, value->placeholder);

		EACH(field, request->fields)
			found |= strstr(field->value, value->placeholder) != NULL;
		EACH(credential, config.credentials)
			if (found && streq(credential->name, value->name) &&
			    held_scope_names_host(credential->scope, host))
				return true;
	}
	return false;
}

/* Its signature is in the query, where no value goes, and would have to be the real one. */
static enum refusal refuse_presigned(const struct clearing *clearing)
{
	const char *query = strchr(clearing->judged->head.target, '?');

	EACH(credential, config.credentials) {
		EACH(value, config.values) {
			if (query && credential->scope.aws.n &&
			    streq(credential->name, value->name) &&
			    held_scope_names_host(credential->scope, clearing->connection->host) &&
			    strstr(query, value->placeholder)) {
				clearing->judged->credential =
					arena_string(clearing->arena, value->name);
				return REFUSAL_AWS_PRESIGNED;
			}
		}
	}
	return REFUSAL_NONE;
}

static enum refusal judge_by_egress(const struct clearing *clearing)
{
	const struct held_request *request = &clearing->connection->request;
	const enum refusal refusal = egress_judge_request(
		config.egress, request->host, request->port, request->method, request->path);

	return !refusal && clearing->overrides &&
			       egress_needs_requests(config.egress, request->host, request->port)
		       ? REFUSAL_METHOD
		       : refusal;
}

enum refusal credentials_judge_and_insert(struct arena *arena, struct connection *connection,
					  const struct asked_request *asked,
					  struct judged_request *judged)
{
	struct clearing clearing = { arena, connection, judged };
	const struct head *request = &asked->head;
	const char *host = connection->host;

	*judged = (struct judged_request){ *request };
	head_drop_fields(arena, &judged->head.fields, host_fields);
	EACH(field, request->fields)
		clearing.overrides |= head_name_among(field->name, overriding_fields);

	HOLD(&config_mutex);
	connection->request = (struct held_request){ host, connection->port, request->method,
						     request->path, asked->git };
	connection->uses = (strings){ 0 };
	connection->has_other_credential = false;

	enum refusal refusal = judge_by_egress(&clearing) ?: refuse_presigned(&clearing);

	EACH(field, judged->head.fields)
		if (!refusal)
			refusal = fill_in(&clearing, field);
	if (!refusal && config_is_exclusive_for(host)) {
		/*
		 * A cookie can be a login. Clients send back any that a host sets, so it is
		 * dropped, not refused.
		 */
		head_drop_fields(arena, &judged->head.fields,
				 (const char *const[]){ "Cookie", NULL });
		refusal =
			connection->has_other_credential ? REFUSAL_OTHER_CREDENTIAL : REFUSAL_NONE;
		judged->credential = refusal ? NULL : judged->credential;
	}
	prepare_for_the_answer(&clearing);
	if (!refusal && !judged->need && clearing.signer) {
		judged->credential = arena_string(arena, clearing.signer->name);
		refusal = signing_sign(arena, asked, clearing.signer, clearing.key_id, judged);
	}
	judged->keeps_placeholder = !judged->uses.n && has_placeholder_for(request, host);
	return refusal;
}
