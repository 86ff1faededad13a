/*
 * What a profile's `egress` allows. Pure, and refuses by default. Of the patterns that match a
 * host, only the most specific counts; the rules that have that pattern add up.
 */
#pragma once

#include "model/refusal.h"
#include "policy/egress/address.h"
#include "policy/egress/rule.h"

/* Hosts are normalised. A port of 0 asks about the name alone. */
enum refusal egress_judge_host(egress_rules rules, const char *host, uint32_t port);
/*
 * Whether a sandbox that is refused this name should be told to ask for it. One with no dot, or
 * under .internal, is a neighbour's or the machine's, and no approval would help.
 */
bool egress_is_on_request(strings patterns, const char *host);
bool egress_names_exactly(egress_rules rules, const char *host);
/* Whether what is allowed there depends on the request, so that TLS has to be opened. */
bool egress_needs_requests(egress_rules rules, const char *host, uint32_t port);
bool egress_opens_address(egress_rules rules, const char *host, uint32_t port,
			  const struct address *address);

/* `path` has no query. */
enum refusal egress_judge_request(egress_rules rules, const char *host, uint32_t port,
				  const char *method, const char *path);
/* In place, as often as any server would. False if it could be decoded yet again. */
bool egress_path_decode(char *path);
/* By the methods and paths of one rule. */
enum refusal egress_rule_judge(const struct egress_rule *rule, const char *method,
			       const char *path);
bool egress_rule_restricts(const struct egress_rule *rule);
bool egress_rule_has_port(const struct egress_rule *rule, uint32_t port);
