/* What each user may take of the broker, so that none can starve another. */
#pragma once

#include "common/util.h"

#define MAX_CONNECTIONS_PER_USER 128
#define STOP_CONNECTIONS 4 /* beyond those, for stopping only */

/* For what requests and their replies hold. See budget_take_memory. */
#define MEMORY_FOR_ALL (512 * MIB)
#define MEMORY_PER_USER (128 * MIB)
#define MEMORY_PER_USER_WHEN_SHORT (32 * MIB)
#define MEMORY_FREE_OF_CHARGE (32 * KIB)

enum admission { REFUSED, ADMITTED, ADMITTED_TO_STOP };

/* A refused uid is not counted in. */
MUST_USE enum admission budget_connect(uint32_t uid);
/* Until this, a uid shares one pool with all strangers: a user may have thousands of them. */
void budget_has_account(uint32_t uid);
void budget_disconnect(uint32_t uid);
uint32_t budget_connections(uint32_t uid);

/*
 * Changes what one connection is charged, which starts at 0 and must end there. Lowering it always
 * works. So does a small request, such as a stop, since the count of connections bounds those.
 */
MUST_USE bool budget_take_memory(uint32_t uid, size_t *charged, size_t wanted);
