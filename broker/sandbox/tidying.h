/* The thread that removes resources which are due to go, when no request of their owner's does. */
#pragma once

void *tidying_forever(void *unused);
/* After a sandbox's end or a reload. */
void tidying_soon(void);
