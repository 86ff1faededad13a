/* Judges a request, and puts held values where its placeholders are. */
#pragma once

#include "proxy/parse/aws_chunks.h"
#include "proxy/parse/git.h"
#include "proxy/parse/scrub.h"
#include "proxy/worker/connection.h"

/* A request as the client sent it, with what has been learned of its body. */
struct asked_request {
	struct head head;
	struct git_request git;
	struct push_wishes wishes;
	struct aws_digest body_hash; /* empty until it has been needed */
};

struct use {
	const char *name, *fingerprint;
	pairs with; /* the same, of a key's other parts */
};
typedef LIST(struct use) use_list;

/* What must be had before the request is judged again. Until there is none, it must not go. */
enum need { NEED_NOTHING, NEED_GIT_BODY, NEED_BODY_HASH, NEED_MINTING };

struct judged_request {
	struct head head; /* as it goes to the host */
	use_list uses;	  /* of the values in it */
	struct scrub scrub;
	bool keeps_placeholder; /* one of this host's own, where no value may go */
	enum need need;
	const char *credential;	   /* that the need or a refusal is about, or NULL */
	strings ref_reasons;	   /* of a refused push: one for each ref */
	struct aws_chunks *chunks; /* if its body is to be signed as it passes; without its room */
};

/*
 * By the config in force. It becomes the connection's request under way, which a later config is
 * held against, until connection_end_request. Everything in `judged` is a copy in `arena`.
 */
enum refusal credentials_judge_and_insert(struct arena *arena, struct connection *connection,
					  const struct asked_request *asked,
					  struct judged_request *judged);
