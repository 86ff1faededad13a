#include "launcher/metrics/counts.h"

#include "ipc/counts.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"

json *counts_read(void)
{
	size_t size;
	const char *text =
		launcher_read_file(broker_run_path(COUNTS_DIR "/" COUNTS_NAME), 64 * MIB, &size);

	return text ? json_parse(text, size) : NULL;
}
