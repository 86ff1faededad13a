/* Signs a request again that the sandbox has signed with the placeholders of a key of AWS's. */
#pragma once

#include "proxy/worker/config.h"
#include "proxy/worker/credentials.h"

/*
 * Under the config's lock, once the credential's rules have allowed the request, and `judged->head`
 * has its last fields. It may only set a need.
 */
enum refusal signing_sign(struct arena *arena, const struct asked_request *asked,
			  const struct credential *credential, const struct held_value *key_id,
			  struct judged_request *judged);
