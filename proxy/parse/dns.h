/* The stub resolver's messages. Pure. */
#pragma once

#include "policy/egress/rule.h"

#define DNS_MAX_MESSAGE 512
#define DNS_TYPE_A 1
#define DNS_TYPE_AAAA 28
#define DNS_TYPE_SRV 33

enum dns_result { DNS_FOUND, DNS_NO_SUCH_NAME = 3 };

struct dns_query {
	size_t size; /* of the header and the question */
	uint16_t type;
	char name[MAX_HOST_LENGTH + 2]; /* as it was spelled; a byte that no name can hold is '?' */
};

/* False for anything but an ordinary query with one question. That gets no answer. */
MUST_USE bool dns_read_query(const uint8_t *message, size_t size, struct dns_query *query);
/* Turns the query into its answer, in place, and returns the size. `address` may be 0 for none. */
size_t dns_write_answer(uint8_t message[DNS_MAX_MESSAGE], const struct dns_query *query,
			enum dns_result result, uint32_t address);
