/*
 * The real signature is for the very request that the rules have judged, with its host. The
 * client's own proves nothing, since its placeholders are no secret. It is checked so that a
 * request which AWS would have refused is not made good, and to learn how the client spells the
 * path.
 */
#include "proxy/worker/signing.h"

#include <stdio.h>

static const struct held_value *find_value(const char *name, const char *placeholder)
{
	EACH(value, config.values)
		if (streq(value->name, name) && streq(value->placeholder, placeholder))
			return value;
	return NULL;
}

static const struct held_value *find_secret(const char *name, const struct head *request,
					    struct aws_claim *claim)
{
	EACH(value, config.values)
		if (streq(value->name, name) &&
		    aws_verify(request, claim, aws_key_of(value->placeholder, claim)))
			return value;
	return NULL;
}

static void hide_from_answer(struct arena *arena, struct judged_request *judged, const char *text)
{
	scrub_add(arena, &judged->scrub, text, memset(arena_string(arena, text), '*', strlen(text)),
		  true);
}

/* S3's complaint about a signature has the request's fields as "41 42 43". */
static const char *as_s3_dumps(struct arena *arena, const char *text)
{
	char *dump = arena_alloc(arena, 3 * strlen(text));

	for (size_t i = 0; text[i]; i++)
		snprintf(dump + 3 * i, sizeof "41 ", text[i + 1] ? "%02x " : "%02x",
			 (uint8_t)text[i]);
	return dump;
}

static void note_part(struct arena *arena, struct use *use, const struct held_value *part)
{
	*PUSH(arena, use->with) = (struct pair){ arena_string(arena, part->name),
						 arena_string(arena, part->fingerprint) };
}

/* A key that was minted with no token goes without the field. */
static enum refusal insert_session(struct arena *arena, strings names,
				   struct judged_request *judged, struct use *use)
{
	const char *placeholder = NULL;

	if (!head_count_fields(judged->head.fields, AWS_SESSION_FIELD, &placeholder))
		return REFUSAL_NONE;

	const struct held_value *session = names.n > 1 ? find_value(names.v[1], placeholder) : NULL;

	if (!session)
		return REFUSAL_AWS_SIGNATURE;
	head_drop_fields(arena, &judged->head.fields,
			 (const char *const[]){ AWS_SESSION_FIELD, NULL });
	if (!*session->value)
		return REFUSAL_NONE;
	*PUSH(arena, judged->head.fields) =
		(struct pair){ AWS_SESSION_FIELD, arena_string(arena, session->value) };
	hide_from_answer(arena, judged, as_s3_dumps(arena, session->value));
	note_part(arena, use, session);
	return REFUSAL_NONE;
}

static void sign(struct arena *arena, struct aws_claim claim, const char *key_id,
		 const struct held_value *secret, struct judged_request *judged)
{
	const struct aws_key key = aws_key_of(secret->value, &claim);
	const struct aws_digest signature = aws_sign(arena, &judged->head, &claim, key_id, key);

	/* With that, the same request could be made from elsewhere, and off the record. */
	hide_from_answer(arena, judged, signature.text);
	if (claim.payload != AWS_PAYLOAD_CHUNKS && claim.payload != AWS_PAYLOAD_CHUNKS_AND_TRAILER)
		return;
	judged->chunks = arena_alloc(arena, sizeof *judged->chunks);
	*judged->chunks = (struct aws_chunks){ claim,
					       { aws_key_of(secret->placeholder, &claim) },
					       { key, signature } };
	memcpy(judged->chunks->clients.last.text, claim.signature, AWS_DIGEST_DIGITS);
}

enum refusal signing_sign(struct arena *arena, const struct asked_request *asked,
			  const struct credential *credential, const struct held_value *key_id,
			  struct judged_request *judged)
{
	struct use use = { arena_string(arena, key_id->name),
			   arena_string(arena, key_id->fingerprint) };
	const char *field = "";
	struct aws_claim claim;

	head_count_fields(asked->head.fields, "Authorization", &field);
	if (!aws_read_claim(arena, &asked->head, &claim) ||
	    !streq(claim.key_id, key_id->placeholder))
		return text_after(field, AWS_ALGORITHM " ") ? REFUSAL_AWS_SIGNATURE
							    : REFUSAL_AWS_FORM;
	if (claim.payload == AWS_PAYLOAD_UNKNOWN)
		return REFUSAL_AWS_FORM;
	if (!claim.payload_hash && !*(claim.payload_hash = asked->body_hash.text)) {
		judged->need = NEED_BODY_HASH;
		return REFUSAL_NONE;
	}

	const struct held_value *secret =
		find_secret(credential->scope.aws.v[0], &asked->head, &claim);

	if (!secret)
		return REFUSAL_AWS_SIGNATURE;
	note_part(arena, &use, secret);

	const enum refusal refusal = insert_session(arena, credential->scope.aws, judged, &use);

	if (refusal)
		return refusal;
	if (*key_id->value || !key_id->from_policy) {
		sign(arena, claim, key_id->value, secret, judged);
		*PUSH(arena, judged->uses) = use;
	} else {
		judged->need = NEED_MINTING;
	}
	return REFUSAL_NONE;
}
