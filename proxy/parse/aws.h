/* AWS's Signature Version 4: reads a request's, and makes one for the same request. Pure. */
#pragma once

#include "proxy/parse/head.h"

#define AWS_DIGEST_SIZE 32
#define AWS_DIGEST_DIGITS (2 * AWS_DIGEST_SIZE)
#define AWS_ALGORITHM "AWS4-HMAC-SHA256"
#define AWS_SESSION_FIELD "X-Amz-Security-Token"

struct aws_digest {
	char text[AWS_DIGEST_DIGITS + 1];
};

enum aws_payload {
	AWS_PAYLOAD_DESCRIBED, /* a header has its hash, or says that it is not signed */
	AWS_PAYLOAD_HASHED,    /* its hash is signed, and stands nowhere */
	AWS_PAYLOAD_CHUNKS,    /* each has a signature */
	AWS_PAYLOAD_CHUNKS_AND_TRAILER,
	AWS_PAYLOAD_UNKNOWN,
};

/* What a request says of its signature. */
struct aws_claim {
	const char *key_id, *scope, *time, *signature;
	strings signed_names;
	enum aws_payload payload;
	const char *payload_hash; /* NULL until it is known */
	unsigned spelling;	  /* of the path and the query; see aws_verify */
};

/* A secret, bound to one day, region and service. */
struct aws_key {
	uint8_t bytes[AWS_DIGEST_SIZE];
};

/* False unless it has one signature of this kind, which covers its host and its time. */
MUST_USE bool aws_read_claim(struct arena *arena, const struct head *request,
			     struct aws_claim *claim);
struct aws_key aws_key_of(const char *secret, const struct aws_claim *claim);
/* Services differ in how a path is encoded for signing. This notes the way that the client took. */
MUST_USE bool aws_verify(const struct head *request, struct aws_claim *claim, struct aws_key key);
/*
 * Replaces Authorization, and returns the signature. It covers the claim's fields that the request
 * still has, and a session token.
 */
struct aws_digest aws_sign(struct arena *arena, struct head *request, const struct aws_claim *claim,
			   const char *key_id, struct aws_key key);

struct aws_digest aws_hash(const void *data, size_t size);
/* `kind` follows the algorithm's name, and `subject` the time and the scope. */
struct aws_digest aws_signature(struct aws_key key, const struct aws_claim *claim, const char *kind,
				const char *subject);
