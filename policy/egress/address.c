/*
 * For the dialer, which has them from a look-up that the host's owner controls, and gangway-config.
 */
#include "policy/egress/address.h"

#include <arpa/inet.h>
#include <stdlib.h>

#define IPV4 "0.0.0.0/0"
#define IPV4_AT 12
#define NAT64 "64:ff9b::/96"

static const char *const link_local[] = { "169.254.0.0/16", "fe80::/10", NULL };

/* Outside 2000::/3, IPv6 has no public address but those that stand for an IPv4 one. */
static const char *const routed[] = { IPV4, NAT64, "2000::/3", NULL };

static const char *const special[] = {
	"0.0.0.0/8",	   /* reaches the machine itself */
	"10.0.0.0/8",	   /* private */
	"100.64.0.0/10",   /* a carrier's, and many VPNs' */
	"127.0.0.0/8",	   /* loopback */
	"169.254.0.0/16",  /* link-local */
	"172.16.0.0/12",   /* private */
	"192.0.0.0/24",	   /* protocol assignments */
	"192.0.2.0/24",	   /* documentation */
	"192.168.0.0/16",  /* private */
	"198.18.0.0/15",   /* benchmarks */
	"198.51.100.0/24", /* documentation */
	"203.0.113.0/24",  /* documentation */
	"224.0.0.0/3",	   /* multicast, reserved and broadcast */
	"2001:2::/48",	   /* benchmarks */
	"2001:db8::/32",   /* documentation */
	"3fff::/20",	   /* documentation */
	NULL,
};

static struct address from_ipv4(const uint8_t *bytes, uint8_t flipped)
{
	struct address address = { { [10] = 0xff, [11] = 0xff } };

	for (size_t i = 0; i < 4; i++)
		address.bytes[IPV4_AT + i] = bytes[i] ^ flipped;
	return address;
}

bool address_parse(const char *text, struct address *address)
{
	uint8_t four[4];

	if (inet_pton(AF_INET, text, four) != 1)
		return inet_pton(AF_INET6, text, address->bytes) == 1;
	*address = from_ipv4(four, 0);
	return true;
}

static bool range_parse(const char *range, struct address *base, size_t *bits)
{
	const char *slash = strchrnul(range, '/');
	char text[INET6_ADDRSTRLEN] = "";

	if (slash - range >= INET6_ADDRSTRLEN ||
	    (*slash && (!text_made_of(slash + 1, DIGITS) || strlen(slash + 1) > 3)))
		return false;
	memcpy(text, range, (size_t)(slash - range));
	*bits = !*slash ? 128
			: strtoul(slash + 1, NULL, 10) + (strchr(text, ':') ? 0 : 8 * IPV4_AT);
	return *bits <= 128 && address_parse(text, base);
}

static bool bit_of(const struct address *address, size_t index)
{
	return address->bytes[index / 8] >> (7 - index % 8) & 1;
}

bool address_range_valid(const char *range)
{
	struct address base;
	size_t bits;

	if (!range_parse(range, &base, &bits))
		return false;
	while (bits < 128 && !bit_of(&base, bits))
		bits++;
	return bits == 128;
}

bool address_in(const struct address *address, const char *range)
{
	struct address base;
	size_t bits, same = 0;

	if (!range_parse(range, &base, &bits))
		return false;
	while (same < bits && bit_of(address, same) == bit_of(&base, same))
		same++;
	return same == bits;
}

static bool in_any(const struct address *address, const char *const *ranges)
{
	while (*ranges && !address_in(address, *ranges))
		ranges++;
	return *ranges != NULL;
}

/* The address itself, and those that a gateway or a tunnel would take its packets to. */
static size_t meanings(const struct address *address, struct address all[3])
{
	size_t count = 0;

	all[count++] = *address;
	if (address_in(address, NAT64))
		all[count++] = from_ipv4(address->bytes + IPV4_AT, 0);
	if (address_in(address, "2002::/16")) /* 6to4 */
		all[count++] = from_ipv4(address->bytes + 2, 0);
	if (address_in(address, "2001::/32")) { /* Teredo: its server, and its client inverted */
		all[count++] = from_ipv4(address->bytes + 4, 0);
		all[count++] = from_ipv4(address->bytes + IPV4_AT, 0xff);
	}
	return count;
}

bool address_is_public(const struct address *address, addresses own)
{
	struct address all[3];

	for (size_t i = meanings(address, all); i-- > 0;) {
		if (!in_any(&all[i], routed) || in_any(&all[i], special))
			return false;
		EACH(ours, own)
			if (memcmp(ours, &all[i], sizeof *ours) == 0)
				return false;
	}
	return true;
}

bool address_is_opened(const struct address *address, strings ranges)
{
	struct address all[3];

	for (size_t i = meanings(address, all); i-- > 0;)
		if (in_any(&all[i], link_local))
			return false;
	EACH(range, ranges)
		if (address_in(address, *range))
			return true;
	return false;
}
