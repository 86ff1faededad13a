/*
 * The codec of the proxy's conversation. A worker parses a sandbox's traffic, so the proxy link and
 * the dialer take what it sends as hostile. An upgrade restarts the proxy first, so it
 * must go on understanding the proxy link of the release before.
 */
#include "ipc/proxy.h"

static void held_value_wire(struct wire *wire, struct held_value *value)
{
	wire_string(wire, &value->name);
	wire_string(wire, &value->placeholder);
	wire_string(wire, &value->value);
	wire_string(wire, &value->fingerprint);
	wire_bool(wire, &value->from_policy);
}

void proxy_wire_attach(struct wire *wire, struct proxy_attach *attach)
{
	wire_string(wire, &attach->sandbox);
	wire_i64(wire, &attach->left);
}

void proxy_wire_seed(struct wire *wire, struct authority_seed *seed)
{
	wire_as_it_is(wire, seed->bytes, sizeof seed->bytes);
}

void proxy_wire_values(struct wire *wire, held_values *values)
{
	WIRE_LIST(wire, *values, WIRE_MANY, held_value_wire);
}

static void wire_held(struct wire *wire, struct held *held)
{
	wire_string(wire, &held->name);
	wire_string(wire, &held->source);
	wire_string(wire, &held->scope);
}

void proxy_wire_config(struct wire *wire, struct proxy_config *config)
{
	wire_u32(wire, &config->serial);
	wire_strings(wire, &config->egress);
	WIRE_LIST(wire, config->held, WIRE_MANY, wire_held);
	proxy_wire_values(wire, &config->values);
	if (wire->writing || wire->at < wire->size)
		wire_u32(wire, &config->address);
	else
		config->address = LOOPBACK_PROXY_ADDRESS;
	if (wire->writing || wire->at < wire->size) {
		wire_strings(wire, &config->on_request);
		wire_string(wire, &config->advice);
		wire_strings(wire, &config->repos);
		wire_strings(wire, &config->minted);
	} else {
		config->lacks_details = true;
	}
}

void proxy_wire_listener(struct wire *wire, struct listener *listener)
{
	wire_u32(wire, &listener->address);
	wire_below(wire, &listener->port, UINT16_MAX + 1);
	wire_bool(wire, &listener->datagrams);
}

static void wire_basics(struct wire *wire, struct proxy_event *event)
{
	wire_u32(wire, &event->id);
	wire_below(wire, &event->kind, EVENT_KINDS);
	wire_word(wire, &event->refusal, refusal_words);
	wire_string(wire, &event->host);
	wire_string(wire, &event->address);
	wire_below(wire, &event->port, UINT16_MAX + 1);
	wire_bool(wire, &event->address_is_public);
	wire_string(wire, &event->name);
	wire_string(wire, &event->fingerprint);
	wire_string(wire, &event->method);
	wire_string(wire, &event->path);
	wire_u64(wire, &event->sent);
	wire_u64(wire, &event->received);
	wire_u64(wire, &event->count);
}

static void wire_details(struct wire *wire, struct event_details *details)
{
	WIRE_LIST(wire, details->with, PART_COUNT, wire_pair);
	wire_if_given(wire, &details->repo);
	WIRE_LIST(wire, details->refs, MAX_PUSHED_REFS, ref_change_wire);
	wire_bool(wire, &details->has_unread_refs);
	wire_i64(wire, &details->expires);
}

void proxy_wire_event(struct wire *wire, struct proxy_event *event)
{
	wire_basics(wire, event);
	if (wire->writing ? event->details.with.n || event->details.repo : wire->at < wire->size)
		wire_details(wire, &event->details);
}

void proxy_wire_whole_event(struct wire *wire, struct proxy_event *event)
{
	wire_basics(wire, event);
	wire_details(wire, &event->details);
}
