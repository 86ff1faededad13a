/* The request is a sandbox's. "Create a signed AWS API request", in IAM's guide, has the steps. */
#include "proxy/parse/aws.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <sodium/utils.h>
#include <stdio.h>
#include <stdlib.h>

#define UNRESERVED LETTERS DIGITS "-._~"
#define STREAMING "STREAMING-" AWS_ALGORITHM "-PAYLOAD"

/* S3 signs a path encoded once, and the other services encode it again. */
enum { PATH_AS_SENT, PATH_ENCODED_AGAIN, PATH_ENCODED_ANEW, PATH_SPELLINGS };
enum { QUERY_AS_SENT, QUERY_ENCODED_ANEW, QUERY_AS_A_FORM, QUERY_SPELLINGS };
#define SPELLINGS (PATH_SPELLINGS * QUERY_SPELLINGS)

static struct aws_digest in_hex(const uint8_t bytes[AWS_DIGEST_SIZE])
{
	struct aws_digest digest;

	sodium_bin2hex(digest.text, sizeof digest.text, bytes, AWS_DIGEST_SIZE);
	return digest;
}

struct aws_digest aws_hash(const void *data, size_t size)
{
	uint8_t bytes[AWS_DIGEST_SIZE] = { 0 };

	SHA256(data, size, bytes);
	return in_hex(bytes);
}

static struct aws_key keyed_hash(const void *key, size_t size, const char *text)
{
	struct aws_key result = { 0 };

	HMAC(EVP_sha256(), key, (int)size, (const uint8_t *)text, strlen(text), result.bytes, NULL);
	return result;
}

struct aws_key aws_key_of(const char *secret, const struct aws_claim *claim)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *first = arena_format(&scratch, "AWS4%s", secret);
	char *rest = arena_string(&scratch, claim->scope);
	struct aws_key key = keyed_hash(first, strlen(first), strsep(&rest, "/"));

	while (rest)
		key = keyed_hash(key.bytes, sizeof key.bytes, strsep(&rest, "/"));
	return key;
}

struct aws_digest aws_signature(struct aws_key key, const struct aws_claim *claim, const char *kind,
				const char *subject)
{
	OWNED_ARENA struct arena scratch = { 0 };

	return in_hex(keyed_hash(key.bytes, sizeof key.bytes,
				 arena_format(&scratch, AWS_ALGORITHM "%s\n%s\n%s\n%s", kind,
					      claim->time, claim->scope, subject))
			      .bytes);
}

static enum aws_payload payload_of(const char *description)
{
	if (!description)
		return AWS_PAYLOAD_HASHED;
	if (streq(description, STREAMING))
		return AWS_PAYLOAD_CHUNKS;
	if (streq(description, STREAMING "-TRAILER"))
		return AWS_PAYLOAD_CHUNKS_AND_TRAILER;
	return text_after(description, "STREAMING-AWS4") ? AWS_PAYLOAD_UNKNOWN
							 : AWS_PAYLOAD_DESCRIBED;
}

static char *take_part(char **rest, const char *label)
{
	char *part = strsep(rest, ",");

	return part ? (char *)text_after(part + strspn(part, " "), label) : NULL;
}

bool aws_read_claim(struct arena *arena, const struct head *request, struct aws_claim *claim)
{
	const char *field = "";

	*claim = (struct aws_claim){ 0 };
	if (head_count_fields(request->fields, "Authorization", &field) != 1 ||
	    !text_after(field, AWS_ALGORITHM " ") ||
	    head_count_fields(request->fields, "X-Amz-Date", &claim->time) != 1 ||
	    head_count_fields(request->fields, "X-Amz-Content-Sha256", &claim->payload_hash) > 1)
		return false;

	char *rest = arena_string(arena, text_after(field, AWS_ALGORITHM " "));
	char *scope = take_part(&rest, "Credential="), *names = take_part(&rest, "SignedHeaders=");

	/* Else one large field could be named many times over. */
	if (!names || strpbrk(names, UPPER_CASE))
		return false;
	claim->signature = take_part(&rest, "Signature=");
	claim->key_id = strsep(&scope, "/");
	claim->scope = scope;
	claim->payload = payload_of(claim->payload_hash);
	while (names && claim->signed_names.n < MAX_FIELDS)
		strings_add_once(arena, &claim->signed_names, strsep(&names, ";"));
	return scope && text_made_of(scope, LETTERS DIGITS "-_./") &&
	       text_ends_with(scope, "/aws4_request") && claim->signature && !rest && !names &&
	       strings_have(claim->signed_names, "host") &&
	       strings_have(claim->signed_names, "x-amz-date");
}

static const char *encoded(struct arena *arena, const char *text, const char *kept, bool decodes)
{
	char *all = arena_alloc(arena, 3 * strlen(text)), *out = all;

	for (; *text; text++) {
		unsigned byte = (uint8_t)*text;

		if (decodes && byte == '%' && isxdigit((uint8_t)text[1]) &&
		    isxdigit((uint8_t)text[2])) {
			byte = (unsigned)strtoul((char[]){ text[1], text[2], 0 }, NULL, 16);
			text += 2;
		}
		out += snprintf(out, sizeof "%00",
				byte && strchr(kept, (int)byte) ? "%c" : "%%%02X", byte);
	}
	return all;
}

static int by_name_and_value(const void *a, const void *b)
{
	const struct pair *one = a, *other = b;

	return strcmp(one->name, other->name) ?: strcmp(one->value, other->value);
}

static const char *canonical_query(struct arena *arena, const char *target, unsigned way)
{
	const bool encodes = way != QUERY_AS_SENT;
	char *rest = strchr(target, '?') ? arena_string(arena, strchr(target, '?') + 1) : NULL;
	pairs all = { 0 };
	strings sorted = { 0 };

	for (char *plus = rest; way == QUERY_AS_A_FORM && plus && (plus = strchr(plus, '+'));)
		*plus = ' ';
	while (rest) {
		char *value = strsep(&rest, "&");
		const char *name = strsep(&value, "=");

		if (*name || value)
			*PUSH(arena, all) =
				encodes ? (struct pair){ encoded(arena, name, UNRESERVED, true),
							 encoded(arena, text_or_empty(value),
								 UNRESERVED, true) }
					: (struct pair){ name, text_or_empty(value) };
	}
	if (all.n)
		qsort(all.v, all.n, sizeof *all.v, by_name_and_value);
	EACH(pair, all)
		strings_add(arena, &sorted, arena_format(arena, "%s=%s", pair->name, pair->value));
	return strings_join(arena, sorted, "&");
}

/* The value has none at its ends. */
static const char *with_single_blanks(struct arena *arena, const char *value)
{
	char *all = arena_alloc(arena, strlen(value)), *out = all;

	for (size_t blanks; *value; value += blanks ? blanks : 1)
		*out++ = (char)((blanks = strspn(value, " \t")) ? ' ' : *value);
	return all;
}

/* As head_write gives it to the host. NULL if the request has no such field. */
static const char *canonical_field(struct arena *arena, const struct head *request,
				   const char *name)
{
	strings values = { 0 };

	if (streq(name, "host"))
		return request->port ? arena_format(arena, "%s:%u", request->host, request->port)
				     : request->host;
	if (streq(name, "content-length") && request->framing == FRAMING_LENGTH)
		return arena_format(arena, "%" PRIu64, request->length);
	if (streq(name, "transfer-encoding") && request->framing == FRAMING_CHUNKS)
		return "chunked";
	EACH(field, request->fields)
		if (strcasecmp(field->name, name) == 0)
			strings_add(arena, &values, with_single_blanks(arena, field->value));
	return values.n ? strings_join(arena, values, ",") : NULL;
}

static struct aws_digest signature_of(const struct head *request, const struct aws_claim *claim,
				      strings names, struct aws_key key)
{
	OWNED_ARENA struct arena arena = { 0 };
	const unsigned way = claim->spelling % PATH_SPELLINGS;
	strings fields = { 0 };

	EACH(name, names)
		strings_add(&arena, &fields,
			    arena_format(&arena, "%s:%s\n", *name,
					 text_or_empty(canonical_field(&arena, request, *name))));

	const char *canonical = arena_format(
		&arena, "%s\n%s\n%s\n%s\n%s\n%s", request->method,
		way == PATH_AS_SENT
			? request->path
			: encoded(&arena, request->path, UNRESERVED "/", way == PATH_ENCODED_ANEW),
		canonical_query(&arena, request->target, claim->spelling / PATH_SPELLINGS),
		strings_join(&arena, fields, ""), strings_join(&arena, names, ";"),
		claim->payload_hash);

	return aws_signature(key, claim, "", aws_hash(canonical, strlen(canonical)).text);
}

bool aws_verify(const struct head *request, struct aws_claim *claim, struct aws_key key)
{
	for (claim->spelling = 0; claim->spelling < SPELLINGS; claim->spelling++)
		if (streq(signature_of(request, claim, claim->signed_names, key).text,
			  claim->signature))
			return true;
	return false;
}

struct aws_digest aws_sign(struct arena *arena, struct head *request, const struct aws_claim *claim,
			   const char *key_id, struct aws_key key)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *session = "x-amz-security-token";
	strings names = { 0 };

	/* The coding is one hop's, and some servers have lost it by the time that they check. */
	EACH(name, claim->signed_names)
		if (canonical_field(&scratch, request, *name) && !streq(*name, "transfer-encoding"))
			strings_add(&scratch, &names, *name);
	if (canonical_field(&scratch, request, session))
		strings_add_once(&scratch, &names, session);
	strings_sort(names);

	const struct aws_digest signature = signature_of(request, claim, names, key);

	EACH(field, request->fields)
		if (head_name_is(field->name, "Authorization"))
			field->value = arena_format(
				arena,
				AWS_ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
				key_id, claim->scope, strings_join(arena, names, ";"),
				signature.text);
	return signature;
}
