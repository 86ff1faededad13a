#include "launcher/secrets/own.h"

#include "launcher/base/dotenv.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/submit.h"

pairs secrets_of_caller(const struct profile *profile, const struct request *request)
{
	pairs values = held_values_of_caller(profile, request);
	size_t size = 0;
	const char *text =
		profile->held.n ? launcher_read_file(format("%s/.env", launcher_config_directory()),
						     4 * MIB, &size)
				: NULL;
	const struct dotenv dotenv = dotenv_parse(memory, text ? text : "", text ? size : 0);

	EACH(pair, dotenv.values)
		if (*pair->value && held_named(profile->held, pair->name))
			*PUSH(memory, values) = (struct pair){ pair->name, pair->value };
	return values;
}
