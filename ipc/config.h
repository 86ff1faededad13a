/* The broker's questions to gangway-config, which parses root's files. One for each channel. */
#pragma once

#include "ipc/helpers.h"
#include "policy/codec.h"
#include "policy/inventory.h"

#define CONFIG_SECONDS 30

enum config_frame {
	CONFIG_POLICY = HELPER_FIRST_QUESTION, /* struct config_text; back, struct policy */
	CONFIG_LOGIN,			       /* struct config_text; back, a token, or "" */
	CONFIG_DEVICES,			       /* the CDI folders; back, struct inventory */
};

struct config_text {
	const char *subject; /* the policy's path, or the registry whose login is wanted */
	struct bytes file;
};

static inline void config_text_wire(struct wire *wire, struct config_text *text)
{
	wire_string(wire, &text->subject);
	wire_bytes(wire, &text->file);
}

static inline void device_wire(struct wire *wire, struct device *device)
{
	wire_string(wire, &device->name);
	wire_strings(wire, &device->units);
}

static inline void inventory_wire(struct wire *wire, struct inventory *inventory)
{
	WIRE_LIST(wire, inventory->devices, WIRE_MANY, device_wire);
	wire_strings(wire, &inventory->faults);
}
