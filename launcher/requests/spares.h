/* Sandboxes that the broker keeps ready, where a profile has `spares`. */
#pragma once

#include "launcher/requests/own_client.h"

/* Asks for as many as the profile keeps for a request like this, and waits for none. */
void spares_order(const struct request *like, const struct view *view);
