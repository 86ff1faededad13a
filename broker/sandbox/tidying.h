/* The thread that removes resources which are due to go, when no request of their owner's does. */
#pragma once

void *tidying_forever(void *unused);
/* After a sandbox's end or a reload. */
void tidying_soon(void);
/* The same, and the images that a parent made go too. */
void tidying_after_a_parent(void);
