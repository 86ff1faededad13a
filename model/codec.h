/*
 * The codecs of the model, for the conversations between programs of one release. Stored files and
 * guests outlive a release, and have codecs of their own.
 */
#pragma once

#include "model/request.h"

void tmpfs_wire(struct wire *wire, struct tmpfs *tmpfs);
void link_wire(struct wire *wire, struct link *link);
void ulimit_wire(struct wire *wire, struct ulimit *ulimit);
void usage_wire(struct wire *wire, struct usage *usage);
void caller_wire(struct wire *wire, struct caller *caller);
void sandbox_wire(struct wire *wire, struct sandbox_info *info);
void allocation_wire(struct wire *wire, struct allocation *allocation);
void resource_wire(struct wire *wire, struct resource *resource);
void resource_change_wire(struct wire *wire, struct resource_change *change);
void message_wire(struct wire *wire, struct message *message);
