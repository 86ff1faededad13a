/* Carries one judged request to its host, and the answer back, both at once. */
#pragma once

#include "proxy/worker/credentials.h"
#include "proxy/worker/upload.h"

struct outcome {
	enum refusal refusal; /* REFUSAL_NONE also if the client went */
	bool answer_begun;
	enum {
		ANSWER_CUT,	  /* the client must get a reset */
		ANSWER_ENDS_BARE, /* the host closed the socket there, which the client is to see as
				     it was */
		ANSWER_WHOLE,
	} answer;
	bool unanswered; /* the host closed without a word */
	bool reusable;	 /* both sides can take another request */
};

struct outcome exchange_carry(struct connection *connection, struct upload *upload,
			      struct stream *server, struct judged_request *request);
