/* Judges a request, and puts held values where its placeholders are. */
#pragma once

#include "proxy/parse/head.h"
#include "proxy/parse/scrub.h"
#include "proxy/worker/connection.h"

struct judged_request {
	struct head head; /* as it goes to the host */
	pairs uses;	  /* the name and the fingerprint of each value in it */
	struct scrub scrub;
	bool keeps_placeholder;		/* one of this host's own, where no value may go */
	const char *refused_credential; /* NULL unless a refusal is about one */
};

/*
 * By the config in force. It becomes the connection's request under way, which a later config is
 * held against, until connection_end_request. Everything in `judged` is a copy in `arena`.
 */
enum refusal credentials_judge_and_insert(struct arena *arena, struct connection *connection,
					  const struct head *request,
					  struct judged_request *judged);
