/* What a client is told when its request is refused. */
#pragma once

#include "proxy/worker/credentials.h"
#include "proxy/worker/upload.h"

/* `seconds_to_wait` counts with REFUSAL_RATE. */
void answer_refusal(struct arena *arena, struct stream *client, struct refused refused,
		    uint64_t seconds_to_wait);
/* As a git server would, so that git shows it for each ref. False if this request cannot take that.
 */
MUST_USE bool answer_refused_push(struct upload *upload, const struct asked_request *asked,
				  strings reasons, struct refused refused);
