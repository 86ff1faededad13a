/* The way to the formatter, which makes the text of each record that needs redaction. */
#pragma once

#include "ipc/formatter.h"

MUST_USE bool formatter_ask_request(struct arena *arena, struct request_event *event,
				    struct formatted *formatted, struct problem *problem);
MUST_USE bool formatter_ask_traffic(struct arena *arena, struct traffic_events *traffic,
				    struct formatted *formatted, struct problem *problem);
