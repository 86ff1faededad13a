/* What the Engine API's server reads itself. Its libraries read HTTP and tar. */
#include "launcher/api/call.h"
#include "launcher/api/cleaner.h"
#include "launcher/api/settings.h"
#include "launcher/archive/tar.h"
#include "launcher/archive/writer.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

/* The same bytes as a path, a line for the cleaner, a time or filters, and a create request. */
void fuzz_api_request(char *data, size_t size)
{
	struct api_call call = { "POST", data, { &(struct pair){ "filters", data }, 1 } };
	const strings filters = cleaning_read_line(data);
	unsigned status;

	EACH(filter, filters)
		REQUIRE(strlen(*filter) > strlen("label="));
	if (api_route(&call, &status, &(struct problem){ 0 }))
		REQUIRE(call.version >= OLDEST_API && call.version <= NEWEST_API);
	if (*data != '{')
		call_moment(&call, "filters");
	if (size % 2)
		call_filters(&call);

	json *body = call_parse(data, size, "it");

	/* Nothing that is set may be left. */
	if (json_object_is_type(body, json_type_object) && settings_read(body).run.is_from_api)
		REQUIRE(!json_member_bool(body, "Privileged") &&
			!json_member(body, "HostConfig", json_type_object));
}

/* The same bytes as a guest's stream, and as a client's archive. */
void fuzz_api_archive(char *data, size_t size)
{
	OWNED_FD int input = memfd_create("input", 0), nothing = open("/dev/null", O_WRONLY);
	struct problem problem;

	REQUIRE(fd_write_all(input, data, size) == 0 && lseek(input, 0, SEEK_SET) == 0);
	REQUIRE(writer_pack(input, "top", nothing, &problem) || problem.code);
	REQUIRE(lseek(input, 0, SEEK_SET) == 0);
	REQUIRE(tar_to_stream(input, -1, &problem) || problem.code);
}
