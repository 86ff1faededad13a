/* For `make coverage`: the trusted programs end with _exit, which would lose their counts. */
#include <unistd.h>

void __gcov_dump(void);
#define _exit(status) (__gcov_dump(), (_exit)(status))
