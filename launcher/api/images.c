/* Images: those on this machine that the profile allows, and the caller's own. */
#include "launcher/requests/images.h"
#include "common/hash.h"
#include "launcher/api/cleaner.h"
#include "launcher/api/handlers.h"
#include "launcher/build/saving.h"
#include "launcher/docker/objects.h"

#define NO_NAME "<none>"

const char *api_image_name(const char *given)
{
	const char *digits = text_after(given, HASH_PREFIX) ? hash_digits(given) : given;

	if (strlen(digits) < SHORT_ID_LENGTH || !text_made_of(digits, HEX_DIGITS))
		return given;

	const listed_images all = docker_images_list((strings){ 0 });

	EACH(image, all)
		if (text_after(hash_digits(image->id), digits) && !streq(image->tag, NO_NAME))
			return image->tag;
	return given;
}

static strings names_of(listed_images all, const char *id)
{
	strings names = { 0 };

	EACH(image, all)
		if (streq(image->id, id) && !streq(image->tag, NO_NAME))
			strings_add(memory, &names, image->tag);
	return names;
}

static json *labels_of(const struct listed_image *image)
{
	struct image_facts facts = { 0 };

	(void)!image_ask_named(streq(image->tag, NO_NAME) ? image->id : image->tag, false, &facts,
			       &(struct problem){ 0 });

	json *labels = json_member(json_member(facts.description, "Config", json_type_object),
				   "Labels", json_type_object);

	return labels ? labels : json_object_new_object();
}

static const char *const filter_keys[] = { "label=", "label!=", "dangling=", "until=", NULL };

static bool meets(const void *summary, size_t kind, const char *value)
{
	json *image = (json *)summary;
	const char *key = filter_keys[kind];

	if (text_after(key, "label"))
		return labels_have(json_member(image, "Labels", json_type_object), value) ==
		       streq(key, "label=");
	if (streq(key, "dangling="))
		return (streq(value, "true") || streq(value, "1")) ==
		       !json_length(json_member(image, "RepoTags", json_type_array));
	return json_member_number(image, "Created") * SECOND < filter_moment(value);
}

static json *summaries(strings filters)
{
	const listed_images all = docker_images_list(filters_take(&filters, "reference="));
	json *list = json_object_new_array();
	strings seen = { 0 };

	filters_check(filters, filter_keys, "filter by reference, label, dangling or until");
	EACH(image, all) {
		if (strings_have(seen, image->id))
			continue;

		json *object = json_object_new_object();

		strings_add(memory, &seen, image->id);
		json_add_text(object, "Id", image->id);
		json_add_text(object, "ParentId", "");
		json_add_texts(object, "RepoTags", names_of(all, image->id));
		json_add_array(object, "RepoDigests");
		json_add_number(object, "Created", (uint64_t)image->created);
		json_add_number(object, "Size", image->size);
		json_add_number(object, "VirtualSize", image->size);
		json_add(object, "SharedSize", json_object_new_int(-1));
		json_add(object, "Containers", json_object_new_int(-1));
		json_add(object, "Labels", labels_of(image));
		if (filters_pass(filters, filter_keys, meets, object))
			json_add(list, NULL, object);
	}
	return list;
}

void api_images(const struct api_call *call)
{
	answer_json(MHD_HTTP_OK, summaries(call_filters(call)));
}

/* Clients look for many that are not there, and each would be a denial on record. */
static json *find(const char *name)
{
	struct problem problem;
	struct view view;

	if (!client_view(own_client(), "", &view, &problem))
		die_of(&problem);
	if (!own_image_prefer((struct image_request){ own_profile(), name }, &view).base &&
	    !image_is_allowed(name, docker_profile(&view)->images))
		return NULL;

	json *object = image_object(name, &problem);

	if (!object && problem.code != ERROR_IMAGE_MISSING)
		die_of(&problem);
	return object;
}

void api_image(const struct api_call *call)
{
	if (cleaner_is_image(call->name))
		answer_json(MHD_HTTP_OK, cleaner_image(call->name));

	json *object = find(api_image_name(call->name));

	if (!object)
		die(ERROR_IMAGE_MISSING, "No such image: %.300s; pull or build it", call->name);

	const listed_images all = docker_images_list((strings){ 0 });
	const char *id = json_member_text(object, "Id");

	json_add_texts(object, "RepoTags", names_of(all, id));
	json_add_array(object, "RepoDigests");
	EACH(image, all)
		for (const char *const *key = WORDS("Size", "VirtualSize");
		     *key && streq(image->id, id); key++)
			json_add_number(object, *key, image->size);
	answer_json(MHD_HTTP_OK, object);
}

static const char *name_in(const struct api_call *call, const char *key)
{
	const char *name = call_text(call, key), *tag = call_text(call, "tag");

	return *tag ? format("%s%c%s", name, strchr(tag, ':') ? '@' : ':', tag) : name;
}

static void pass_progress(void *unused, const char *text)
{
	OWNED_JSON json *line = text ? json_parse(text, strcspn(text, "\r\n")) : NULL;

	(void)unused;
	if (!*json_member_text(line, "status") ||
	    text_after(json_member_text(line, "status"), "Status:"))
		return;
	answer_begin_progress();
	answer_add_json(line);
}

/* Clients take a pull as done only if it ends in one of the engine's two lines. */
void api_pull(const struct api_call *call)
{
	const char *name = name_in(call, "fromImage");
	struct client client = *own_client();
	json *last = json_object_new_object();
	struct problem problem;
	struct view view;

	if (!*name)
		docker_refuse("an import",
			      "build or commit an image, or ask the administrator to provide it");
	docker_check_platform(call_text(call, "platform"));
	if (strstr(name, "moby/buildkit"))
		docker_refuse("a builder in a container", NO_BUILDKIT);
	client.on_progress = pass_progress;
	if (!cleaner_is_image(name) &&
	    (!client_view(&client, "", &view, &problem) ||
	     !client_image(&client,
			   own_image_prefer((struct image_request){ own_profile(), name }, &view),
			   true, &(struct image_info){ 0 }, &problem)))
		die_of(&problem);
	json_add_text(last, "status",
		      format("Status: %s for %s",
			     answer_has_begun() ? "Downloaded newer image" : "Image is up to date",
			     name));
	answer_begin_progress();
	answer_add_json(last);
}

void api_tag(const struct api_call *call)
{
	if (!find(api_image_name(call->name)))
		die(ERROR_IMAGE_MISSING, "No such image: %.300s; pull or build it", call->name);
	docker_add_tag(api_image_name(call->name), name_in(call, "repo"));
	answer_status(MHD_HTTP_CREATED);
}

static json *removals(strings names)
{
	json *list = json_object_new_array();

	EACH(name, names)
		if (text_after(*name, UNTAGGED))
			json_add_text(json_add_object(list, NULL), "Deleted",
				      format(HASH_PREFIX "%s", *name + strlen(UNTAGGED)));
		else
			json_add_text(json_add_object(list, NULL), "Untagged",
				      image_in_short(*name));
	return list;
}

void api_remove_image(const struct api_call *call)
{
	const char *name = call->name;

	answer_json(MHD_HTTP_OK,
		    removals(saving_remove((struct removal){ getuid(), call_flag(call, "force") },
					   (strings){ &name, 1 }, &(bool){ false })));
}

strings api_remove_unused_images(strings filters)
{
	const own_images own = own_images_list(false).images;
	const containers all = own_containers();
	json *chosen = summaries(filters);
	strings ids = { 0 };

	for (size_t i = 0; i < json_length(chosen); i++) {
		const char *id = json_member_text(json_object_array_get_idx(chosen, i), "Id");
		bool is_used = false;

		EACH(container, all)
			is_used |= streq(container->info.image_id, id);
		if (!is_used && own_image_named(own, id))
			strings_add(memory, &ids, id);
	}
	return saving_remove((struct removal){ getuid() }, ids, &(bool){ false });
}

uint64_t api_images_freed(uint64_t before)
{
	const uint64_t now = own_images_list(false).size;

	return now < before ? before - now : 0;
}

/* Here dangling=false means any, and not only those with a name. */
void api_prune_images(const struct api_call *call)
{
	const uint64_t before = own_images_list(false).size;
	strings filters = call_filters(call);
	const strings dangling = filters_take(&filters, "dangling=");
	json *object = json_object_new_object();

	if (!strings_have(dangling, "false") && !strings_have(dangling, "0"))
		strings_add(memory, &filters, "dangling=true");
	json_add(object, "ImagesDeleted", removals(api_remove_unused_images(filters)));
	json_add_number(object, "SpaceReclaimed", api_images_freed(before));
	answer_json(MHD_HTTP_OK, object);
}

void api_commit(const struct api_call *call)
{
	const struct container *container = api_container_named(call_text(call, "container"));
	const strings settings = template_keys(call_body());
	json *object = json_object_new_object();
	strings changes = { 0 }, left_out;

	if (settings.n)
		docker_refuse("a commit with settings in its body",
			      "give them as changes, in a Dockerfile's words");
	EACH(parameter, call->query)
		if (streq(parameter->name, "changes") && *parameter->value)
			strings_add(memory, &changes, parameter->value);
	json_add_text(
		object, "Id",
		format(HASH_PREFIX "%s", saving_save(stopped_visit(container),
						     name_in(call, "repo"), changes, &left_out)
						 ->id));
	stopped_leave();
	answer_json(MHD_HTTP_CREATED, object);
}
