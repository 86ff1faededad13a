/* Bytes by host, until they go on record. */
#pragma once

#include <stdint.h>

void traffic_add(const char *host, uint64_t sent, uint64_t received);
/* What the proxy link cannot be told now is kept for the next time. */
void traffic_report(void);
