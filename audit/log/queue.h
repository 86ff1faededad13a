/* From the broker's messages to the disk. */
#pragma once

#include <stdint.h>

/* After log_file_open. The process ends once the broker has closed the log, or has gone. */
_Noreturn void queue_serve(int socket, uint64_t lost);
