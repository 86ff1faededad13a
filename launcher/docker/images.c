/* docker images: those on this machine that the profile allows, and the caller's own. */
#include "launcher/requests/images.h"
#include "common/hash.h"
#include "launcher/docker/docker.h"
#include "launcher/output/table.h"

const char *decimal_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	double size = (double)bytes;
	size_t unit = 0;

	for (; size >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
		size /= 1000;
	return format("%.3g%s", size, units[unit]);
}

/* Without a tag, a pattern means any. */
static bool is_asked_for(const char *tag, strings asked)
{
	strings patterns = { 0 };

	EACH(text, asked)
		strings_add(memory, &patterns,
			    strchr(strrchr(*text, '/') ? strrchr(*text, '/') : *text, ':')
				    ? *text
				    : format("%s:*", *text));
	return !asked.n || image_is_allowed(tag, patterns);
}

static void add_image(struct listing *listing, const struct listed_image *image, bool whole_ids)
{
	OWNED_JSON json *object = json_object_new_object();
	const char *colon = strrchr(image->tag, ':'), *digits = text_after(image->id, HASH_PREFIX);
	int64_t created = image->created * SECOND;

	json_add_text(object, "CreatedAt", docker_time(created));
	json_add_text(object, "CreatedSince",
		      format("%s ago", duration_text(clock_wall() - created)));
	json_add_text(object, "ID", whole_ids || !digits ? image->id : format("%.12s", digits));
	json_add_text(object, "Repository",
		      colon ? arena_copy(memory, image->tag, (size_t)(colon - image->tag))
			    : image->tag);
	json_add_text(object, "Size", decimal_size(image->size));
	json_add_text(object, "Tag", colon ? colon + 1 : image->tag);
	listing_add(listing, object);
}

listed_images docker_images_list(strings patterns)
{
	listed_images found, chosen = { 0 };
	struct problem problem;
	struct view view;

	if (!client_view(own_client(), "", &view, &problem) ||
	    !client_images(own_client(), &found, &problem))
		die_of(&problem);

	const struct profile *profile = docker_profile(&view);
	const own_images own =
		profile->own_images.count ? own_images_list(false).images : (own_images){ 0 };

	EACH(image, own)
		EACH(name, image->names)
			if (is_asked_for(*name, patterns))
				*PUSH(memory, chosen) = (struct listed_image){
					image_in_short(*name), format(HASH_PREFIX "%s", image->id),
					image->created / SECOND, image->whole_size
				};
	EACH(image, found)
		if (image_is_allowed(image->tag, profile->images) &&
		    is_asked_for(image->tag, patterns) && !own_image_named(own, image->tag))
			*PUSH(memory, chosen) = *image;
	return chosen;
}

int docker_images(struct args *args)
{
	static const char *const headings[] = {
		"Repository", "REPOSITORY",   "Tag",	 "TAG",	      "ID",
		"IMAGE ID",   "CreatedSince", "CREATED", "CreatedAt", "CREATED AT",
		"Size",	      "SIZE",	      NULL
	};
	bool quiet = false, whole_ids = false, all_are_shown;
	strings filters = { 0 };
	const char *template = NULL;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "quiet", 'q', &quiet) &&
		    !args_flag(args, "no-trunc", 0, &whole_ids) &&
		    !args_flag(args, "all", 'a', &all_are_shown) &&
		    !args_list(args, "filter", 'f', &filters) &&
		    !args_text(args, "format", 0, &template))
			docker_reject(args);
	args_expect(args, 0, 1, "an image's name");
	filters_check(filters, WORDS("reference="), "filter by reference");
	EACH(filter, filters)
		strings_add(memory, &args->operands, strchr(*filter, '=') + 1);

	const listed_images images = docker_images_list(args->operands);
	struct listing listing = listing_begin(
		template ? template
		: quiet	 ? "{{.ID}}"
			 : "table",
		"{{.Repository}}\t{{.Tag}}\t{{.ID}}\t{{.CreatedSince}}\t{{.Size}}", headings);

	EACH(image, images)
		add_image(&listing, image, whole_ids);
	listing_end(&listing);
	return 0;
}
