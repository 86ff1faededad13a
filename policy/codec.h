/* A policy on the wire: whole from gangway-config to the broker, and in part on to others. */
#pragma once

#include "model/codec.h"
#include "policy/policy.h"

void policy_wire(struct wire *wire, struct policy *policy);
/* Only the grants, and the groups of the auditors and the approvers. */
void policy_wire_grants(struct wire *wire, struct policy *policy);
void policy_wire_held(struct wire *wire, held_list *list);
