/* Each user's recent requests with each credential that has a rate, and their mintings. */
#pragma once

#include "model/held.h"
#include "model/problem.h"

/* Counts one and sets 0, or sets the seconds until it could. False if the count cannot be stored.
 */
MUST_USE bool rates_admit(uint32_t uid, const struct held *held, uint32_t *seconds_to_wait,
			  struct problem *problem);
/* Counts one run of any of the administrator's commands. False if the user has had too many. */
MUST_USE bool rates_admit_minting(uint32_t uid);
