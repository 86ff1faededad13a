/* --filter, and the labels that are the owner's own. */
#include "launcher/base/docker_words.h"
#include "launcher/docker/docker.h"

#include <regex.h>

json *container_labels(const struct sandbox_info *info)
{
	json *labels = labels_object(info->spec.labels);

	/* Scripts find a task's sandbox by this one. */
	if (info->spec.options.task_hash)
		json_add_text(labels, "gangway.shape", info->spec.options.task_hash);
	return labels;
}

bool container_has_label(const struct sandbox_info *info, const char *wanted)
{
	OWNED_JSON json *labels = container_labels(info);

	return labels_have(labels, wanted);
}

bool labels_have(json *labels, const char *wanted)
{
	for (const struct lh_entry *entry = json_object_get_object(labels)->head; entry;
	     entry = entry->next) {
		const char *name = entry->k;

		if (streq(wanted, name) ||
		    streq(wanted, format("%s=%s", name, json_member_text(labels, name))))
			return true;
	}
	return false;
}

bool name_matches(const char *name, const char *expression)
{
	regex_t regex;

	if (regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB) != 0)
		return false;

	bool matches = regexec(&regex, name, 0, NULL, 0) == 0 ||
		       regexec(&regex, format("/%s", name), 0, NULL, 0) == 0;

	regfree(&regex);
	return matches;
}

int64_t filter_moment(const char *text)
{
	int64_t moment;

	if (!docker_moment(text, &moment))
		die(ERROR_BAD_USAGE,
		    "cannot read the time '%.64s'; write one such as 24h or 2026-01-02T15:04:05Z",
		    text);
	return moment;
}

void filters_check(strings filters, const char *const *keys, const char *advice)
{
	EACH(filter, filters)
		if (text_index(keys, arena_copy(memory, *filter, strcspn(*filter, "=") + 1)) < 0)
			docker_refuse(format("--filter %s", *filter), advice);
}

bool filters_pass(strings filters, const char *const *keys, filter_test *meets, const void *context)
{
	for (size_t kind = 0; keys[kind]; kind++) {
		size_t given = 0, met = 0;

		EACH(filter, filters) {
			const char *value = text_after(*filter, keys[kind]);

			given += value != NULL;
			met += value && meets(context, kind, value);
		}
		if (given && met < (streq(keys[kind], "label=") ? given : 1))
			return false;
	}
	return true;
}
