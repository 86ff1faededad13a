/* The caller's volumes, networks and kept containers, as both command lines handle them. */
#pragma once

#include "launcher/requests/own_client.h"

/* These end the process on failure. */

/* By name. */
resources resources_list(struct resources_request request);
/* Docker's commands do not show what a sandbox's own Docker has made. */
resources resources_without_childrens(resources all);
resources own_resources(enum resource_kind kind);
struct resource resource_create(struct create_request request);
/* `operation` is OP_JOIN or OP_LEAVE. */
void network_change(enum operation operation, const char *sandbox, struct join join);

/* Says why not, and answers false. */
MUST_USE bool resource_remove(enum resource_kind kind, uint32_t owner, const char *key);

/* As Docker's IDs are. */
const char *random_id(void);
/* Each is NAME[=VALUE]. */
pairs labels_parse(strings texts);
/* NETWORK[:ALIAS]. A network that is named again gains the alias. */
void options_add_join(struct spec_options *options, const char *text);
