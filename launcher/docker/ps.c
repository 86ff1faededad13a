/* docker ps. */
#include "launcher/docker/docker.h"
#include "launcher/output/table.h"

#include <regex.h>
#include <stdlib.h>

static bool name_matches(const char *name, const char *expression)
{
	regex_t regex;

	if (regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB) != 0)
		return false;

	bool matches = regexec(&regex, name, 0, NULL, 0) == 0 ||
		       regexec(&regex, format("/%s", name), 0, NULL, 0) == 0;

	regfree(&regex);
	return matches;
}

static const char *const filter_keys[] = { "label=", "status=", "name=", "id=", NULL };

static const char *state_of(const struct sandbox_info *info)
{
	return created_is_held(&info->spec.options) ? "created" : "running";
}

static bool meets(const void *context, size_t kind, const char *value)
{
	const struct sandbox_info *info = context;

	return kind == 0   ? container_has_label(info, value)
	       : kind == 1 ? streq(value, state_of(info))
	       : kind == 2 ? name_matches(info->name, value)
			   : text_after(info->id, value) != NULL;
}

static void add_row(struct listing *listing, const struct sandbox_info *info, bool whole_ids)
{
	OWNED_JSON json *object = json_object_new_object(), *labels = container_labels(info);
	const char *age = duration_text(clock_wall() - info->created);
	const strings joined = template_keys(labels);
	const routes all = info->spec.options.ports;
	strings ports = { 0 };

	EACH(key, joined)
		*key = format("%s=%s", *key, json_member_text(labels, *key));
	EACH(route, all)
		strings_add(memory, &ports,
			    format("%s->%u/tcp", route_address(route), route->port));
	json_object_set_userdata(object, labels, NULL); /* for .Label */
	json_add_text(object, "ID", whole_ids ? info->id : format("%.12s", info->id));
	json_add_text(object, "Names", info->name);
	json_add_text(object, "Image", info->spec.image);
	json_add_text(object, "State", state_of(info));
	json_add_text(object, "Status",
		      created_is_held(&info->spec.options) ? "Created" : format("Up %s", age));
	json_add_text(object, "Networks", network_names[info->spec.network]);
	json_add_text(object, "Labels", strings_join(memory, joined, ","));
	json_add_text(object, "Ports", strings_join(memory, ports, ", "));
	json_add_text(object, "CreatedAt", docker_time(info->created));
	json_add_text(object, "RunningFor", format("%s ago", age));
	listing_add(listing, object);
}

static int newest_first(const void *a, const void *b)
{
	int64_t first = ((const struct sandbox_info *)a)->created,
		second = ((const struct sandbox_info *)b)->created;

	return (first < second) - (first > second);
}

int docker_ps(struct args *args)
{
	static const char *const headings[] = {
		"ID",	      "CONTAINER ID", "Names",	"NAMES",  "Image",     "IMAGE",
		"State",      "STATE",	      "Status", "STATUS", "Networks",  "NETWORKS",
		"Labels",     "LABELS",	      "Ports",	"PORTS",  "CreatedAt", "CREATED AT",
		"RunningFor", "CREATED",      NULL
	};
	bool with_created = false, quiet = false, whole_ids = false, latest = false;
	const char *template = NULL, *last = "-1";
	strings filters = { 0 };

	while (args_at_option(args))
		if (!args_flag(args, "all", 'a', &with_created) &&
		    !args_flag(args, "quiet", 'q', &quiet) &&
		    !args_flag(args, "latest", 'l', &latest) &&
		    !args_text(args, "last", 'n', &last) &&
		    !args_flag(args, "no-trunc", 0, &whole_ids) &&
		    !args_list(args, "filter", 'f', &filters) &&
		    !args_text(args, "format", 0, &template))
			docker_reject(args);
	args_expect(args, 0, 0, "");
	filters_check(filters, filter_keys, "filter by label, status, name or id");
	EACH(filter, filters)
		if (text_after(*filter, "status=") &&
		    text_index(WORDS("created", "running", "exited", "paused", "restarting",
				     "removing", "dead"),
			       *filter + strlen("status=")) < 0)
			docker_refuse(format("--filter %s", *filter),
				      "a container here is created or running");
	if (!streq(last, "-1") && !text_made_of(last, DIGITS))
		args_complain(args, "--last needs a count of containers");

	long count = streq(last, "-1") ? latest : strtol(last, NULL, 10); /* 0 for all */

	with_created |= count || strings_have(filters, "status=created");

	const sandbox_infos all = own_sandboxes();
	struct listing listing =
		listing_begin(template ? template
			      : quiet  ? "{{.ID}}"
				       : "table",
			      "{{.ID}}\t{{.Image}}\t{{.Status}}\t{{.Names}}", headings);

	if (all.n)
		qsort(all.v, all.n, sizeof *all.v, newest_first);
	EACH(info, all) {
		if ((!with_created && created_is_held(&info->spec.options)) ||
		    !filters_pass(filters, filter_keys, meets, info))
			continue;
		add_row(&listing, info, whole_ids);
		if (!--count)
			break;
	}
	listing_end(&listing);
	return 0;
}
