/* Files with no name, for what is too large for memory. They go with our process. */
#pragma once

/* An empty one. It ends the process on failure. */
int scratch_file(void);
