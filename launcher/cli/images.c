/* save, build, images and rmi. */
#include "launcher/requests/images.h"
#include "common/hash.h"
#include "launcher/base/launcher.h"
#include "launcher/build/build.h"
#include "launcher/build/saving.h"
#include "launcher/cli/commands.h"
#include "launcher/options/devices.h"
#include "launcher/options/plan.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/requests/own_client.h"

#include <pwd.h>
#include <stdio.h>

static const char *user_name(uint32_t uid)
{
	const struct passwd *account = getpwuid(uid);

	return account ? arena_string(memory, account->pw_name) : format("%u", uid);
}

static int64_t age_of(const struct own_image *image)
{
	int64_t now = clock_wall();

	return now - number_min(image->created, now);
}

static json *image_json(const struct own_image *image)
{
	json *object = json_object_new_object();

	json_add_text(object, "id", format(HASH_PREFIX "%s", image->id));
	json_add_texts(object, "names", image->names);
	json_add_text(object, "base", image->base);
	json_add_number(object, "uid", image->uid);
	json_add_text(object, "user", user_name(image->uid));
	json_add_number(object, "size", image->whole_size);
	json_add_thousandths(object, "age", (uint64_t)age_of(image));
	json_add_texts(object, "credentials", image->credentials);
	return object;
}

static int announce(const struct own_image *image, const strings *left_out)
{
	json *object = json_output ? image_json(image) : NULL;

	if (!object)
		return printf(HASH_PREFIX "%s\n", image->id) < 0;
	if (left_out)
		json_add_texts(object, "left_out", *left_out);
	json_print(object);
	return 0;
}

int save_main(struct args *args)
{
	strings changes = { 0 }, left_out;

	args->help =
		"Usage: gangway save [OPTION]... NAME IMAGE\n"
		"Keeps a root sandbox's files as an image of your own, and prints its ID. The\n"
		"sandbox pauses meanwhile. Mounts and tmpfs are left out.\n\n"
		"  -c, --change INSTRUCTION     such as 'ENV LANG=C.UTF-8' or 'CMD [\"bash\"]'\n"
		"  --json\n\n"
		"Example:\n"
		"  gangway start --name prep --user root --network proxy debian:12\n"
		"  gangway exec prep sh -c 'apt-get update && apt-get install -y jq'\n"
		"  gangway save prep mine:jq\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_list(args, "change", 'c', &changes) && !args_json(args))
			args_reject(args);
	args_expect(args, 2, 2, "a sandbox's name and a name for the image");
	if (!*args->operands.v[1])
		args_complain(args, "the image's name is empty");
	return announce(saving_save(args->operands.v[0], args->operands.v[1], changes, &left_out),
			&left_out);
}

static bool sandbox_option(struct args *args, struct build *build)
{
	static const enum limit limits[] = { LIMIT_CPUS, LIMIT_MEMORY, LIMIT_PIDS, LIMIT_DISK };
	char *variable = args_value(args, "env", 'e');

	if (variable)
		forward_argument(&build->forwarding, variable);
	for (size_t i = 0; !variable && i < ARRAY_LEN(limits); i++)
		if (plan_limit_option(args, limits[i], &build->like.spec.limits[limits[i]]))
			return true;
	return variable || plan_limit_option(args, LIMIT_TIMEOUT, &build->like.command.timeout) ||
	       args_text(args, "dotenv", 0, &build->forwarding.dotenv) ||
	       devices_allocation_option(args, &build->like.spec) ||
	       args_text(args, "profile", 0, &build->like.spec.profile);
}

int build_main(struct args *args)
{
	struct build build = { request_new(OP_START) };

	args->help =
		"Usage: gangway build -t IMAGE [OPTION]... DIR\n"
		"Builds an image of your own from a Dockerfile, in root sandboxes, and prints its\n"
		"ID. With - for DIR, the Dockerfile is on stdin and nothing can be copied.\n\n"
		"  -t IMAGE                     its name; may be repeated\n"
		"  -f FILE                      instead of DIR/Dockerfile; - for stdin\n"
		"  --build-arg NAME[=VALUE]     the value of an ARG\n"
		"  --build-context NAME=PLACE   a directory, a URL or docker-image://IMAGE\n"
		"  --secret id=ID,env=NAME      for RUN --mount=type=secret; or src=FILE\n"
		"  -o DIR                       write the result's files there\n"
		"  --push                       send the image to its registry\n"
		"  --target STAGE               instead of the last\n"
		"  --label NAME=VALUE\n"
		"  --no-cache                   run every step again\n"
		"  -q                           show a step's output only if it fails\n"
		"  --json\n\n"
		"For each step:\n"
		"  -e NAME, -e NAME=VALUE       forward a variable to each RUN; also --dotenv "
		"FILE\n"
		"  --network none|proxy|bridge  by default, the profile's first that is not none\n"
		"  --profile P  --cpus N  --memory SIZE  --pids N  --disk SIZE  --timeout TIME\n\n"
		"The exit status is 1 if a step fails.\n\n"
		"Example:\n"
		"  gangway build -t app -e NPM_TOKEN .\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!build_option(args, &build) && !sandbox_option(args, &build) &&
		    !args_json(args))
			args_reject(args);
	args_expect(args, 1, 1, "a directory, such as '.'");
	if (!build.names.n && !build.outputs.n)
		args_complain(args, "name the image with -t");
	build.context = args->operands.v[0];

	const struct own_image *image = build_image(&build);

	return image && !build_writes_to_stdout(&build) ? announce(image, NULL) : 0;
}

static void print_images(const struct own_list *list, bool with_users)
{
	struct table table = { 0 };
	const char *headings[] = {
		"USER", "IMAGE", "ID", "BASE", "SIZE", "AGE", "CREDENTIALS", NULL
	};

	table_row(&table, headings + !with_users);
	EACH(image, list->images) {
		EACH(name, image->names) {
			const char *cells[] = { with_users ? user_name(image->uid) : "",
						image_in_short(*name),
						format("%.*s", SHORT_ID_LENGTH, image->id),
						image_in_short(image->base),
						size_text(image->whole_size),
						duration_text(age_of(image)),
						table_joined(image->credentials),
						NULL };

			table_row(&table, cells + !with_users);
		}
	}
	table_print(&table);
	if (list->size)
		printf("\n%s in all, with the cache of builds.\n", size_text(list->size));
}

int images_main(struct args *args)
{
	struct own_images_request request = { 0 };
	const char *owner = NULL;
	struct problem problem;
	struct own_list list;

	args->help =
		"Usage: gangway images [--json] [--all-users | --owner USER]\n"
		"Lists your own images. A size is what the image adds to its base. Only root can\n"
		"list other users'. 'gangway policy show' has your quota and the other images.\n";
	while (args_at_option(args))
		if (!args_flag(args, "all-users", 0, &request.all_users) &&
		    !args_text(args, "owner", 0, &owner) && !args_json(args))
			args_reject(args);
	args_expect(args, 0, 0, "");
	request.owner = owner ? owner_uid(owner) : getuid();
	if (!client_own_images(own_client(), request, &list, &problem))
		die_of(&problem);
	if (!json_output) {
		print_images(&list, request.all_users);
		return 0;
	}

	json *all = json_object_new_array();

	EACH(image, list.images)
		json_add(all, NULL, image_json(image));
	json_print(all);
	return 0;
}

int rmi_main(struct args *args)
{
	struct removal how = { 0 };
	const char *owner = NULL;
	bool failed = false;

	args->help =
		"Usage: gangway rmi [OPTION]... [IMAGE]...\n"
		"Removes your own images, by name or ID, with the steps that only they need.\n\n"
		"  --cache                      the cache of builds too\n"
		"  --all                        every image, and the cache\n"
		"  -f, --force                  even one that a sandbox runs\n"
		"  --owner USER                 another user's; for root\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "cache", 0, &how.cache) &&
		    !args_flag(args, "all", 0, &how.all) &&
		    !args_flag(args, "force", 'f', &how.by_force) &&
		    !args_text(args, "owner", 0, &owner))
			args_reject(args);
	args_expect(args, how.all || how.cache ? 0 : 1, SIZE_MAX, "an image, --cache or --all");
	how.owner = owner ? owner_uid(owner) : getuid();

	const strings removed = saving_remove(how, args->operands, &failed);

	EACH(name, removed)
		puts(text_after(*name, UNTAGGED) ? *name + strlen(UNTAGGED)
						 : image_in_short(*name));
	return failed ? STATUS_REFUSED : 0;
}
