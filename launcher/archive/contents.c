#include "launcher/archive/contents.h"

#include "common/hash.h"
#include "launcher/archive/reader.h"
#include "launcher/base/launcher.h"
#include "launcher/base/scratch.h"
#include "launcher/build/recipe.h"
#include "launcher/requests/images.h"
#include "transfer/layer.h"

#include <errno.h>
#include <sys/resource.h>

#define MOST_MEMBERS 2048
#define MOST_IMAGES 64
/* Docker's own bound. */
#define MOST_LAYERS 127
#define MOST_LINKS 8
/* Of all manifests and settings together, since one can be named many times. */
#define MOST_JSON (8 * MIB)

#define refuse(...) die(ERROR_BAD_IMAGE, "cannot load the archive: %s", format(__VA_ARGS__))
#define MAKE_IT_AGAIN "; make it again with 'docker save'"

struct member {
	const char *path;
	const char *link; /* the path of another; or NULL, and then: */
	int fd;
};
typedef LIST(struct member) members;

static bool write_piece(void *fd, const void *data, size_t size)
{
	if ((errno = -fd_write_all(*(int *)fd, data, size)))
		die(ERROR_OUTPUT_FAILED,
		    "cannot hold the archive (%s); make room in TMPDIR or /var/tmp",
		    strerror(errno));
	return true;
}

/* Each goes to a file with no name. */
static members read_members(int archive, uint64_t room)
{
	struct problem problem;
	OWNED_READER struct reader reader = { "the archive", &problem, &room };
	members all = { 0 };
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	reader_open(&reader, archive);
	for (struct archive_entry *entry; (entry = reader_next(&reader));) {
		const char *hard = archive_entry_hardlink(entry),
			   *soft = archive_entry_symlink(entry);
		struct member member = { layer_clean_path(memory, archive_entry_pathname(entry)) };

		if (hard || soft)
			member.link = layer_clean_path(
				memory, hard ? hard : format("%s/../%s", member.path, soft));
		else if (archive_entry_filetype(entry) != AE_IFREG)
			continue;
		else
			member.fd = scratch_file();
		if (!member.link && !reader_pass_file(&reader, (uint64_t)archive_entry_size(entry),
						      write_piece, &member.fd))
			break;
		if (all.n == MOST_MEMBERS)
			refuse("it has over %d files; to add a container's files, ADD it in a "
			       "build FROM scratch",
			       MOST_MEMBERS);
		*PUSH(memory, all) = member;
	}
	if (!reader_drain(&reader))
		die_of(&problem);
	return all;
}

/* -1 if it is not there. */
static int find(members all, const char *given)
{
	const char *path = layer_clean_path(memory, given);

	for (size_t links = 0, at = all.n; at-- && links < MOST_LINKS;) {
		if (!streq(all.v[at].path, path))
			continue;
		if (!all.v[at].link)
			return all.v[at].fd;
		path = all.v[at].link;
		at = all.n;
		links++;
	}
	return -1;
}

static int file_at(members all, const char *path)
{
	const int fd = find(all, path);

	if (fd < 0)
		refuse("it has no file %.200s" MAKE_IT_AGAIN, path);
	return fd;
}

/* One that is named by its digest must have that. */
static json *json_at(members all, const char *path)
{
	const int fd = file_at(all, path);
	const char *name = basename(path), *digits = arena_copy(memory, name, strcspn(name, "."));
	static size_t read_so_far;
	size_t size = 0;
	const char *text = lseek(fd, 0, SEEK_SET)
				   ? NULL
				   : arena_read(memory, fd, MOST_JSON - read_so_far, &size);
	json *value = text ? json_parse(text, size) : NULL;
	char hash[HASH_TEXT_SIZE];

	if (!text)
		refuse("its manifests and settings are over 8 MiB; save fewer images");
	read_so_far += size;
	hash_text(text, size, hash);
	if (!value || (hash_digits_valid(digits) && !streq(hash_digits(hash), digits)))
		refuse("%.200s is damaged" MAKE_IT_AGAIN, path);
	return value;
}

static void add_image(archived_images *images, members all, const char *config, strings layers,
		      strings names)
{
	struct archived_image image = { names, json_at(all, config) };
	const char *platform = format("%s/%s", json_member_text(image.config, "os"),
				      json_member_text(image.config, "architecture"));

	image.digests = json_member_texts(
		memory, json_member(image.config, "rootfs", json_type_object), "diff_ids");
	if (layers.n > MOST_LAYERS || images->n == MOST_IMAGES)
		refuse("it has over %d images, or one with over %d layers; save fewer", MOST_IMAGES,
		       MOST_LAYERS);
	if (image.digests.n != layers.n)
		refuse("%.200s does not list the image's layers" MAKE_IT_AGAIN, config);
	if (!recipe_is_own_platform(platform))
		die(ERROR_WRONG_ARCHITECTURE,
		    "the image is for %.64s, and this machine is linux/%s; save one for that",
		    platform, recipe_architecture());
	EACH(name, names)
		if (!image_in_full(*name) || strchr(*name, '@'))
			refuse("'%.200s' cannot name an image; tag it anew", *name);
	EACH(layer, layers)
		*PUSH(memory, image.layers) = file_at(all, *layer);
	*PUSH(memory, *images) = image;
}

static void add_dockers(archived_images *images, members all, json *list)
{
	for (size_t i = 0; i < json_length(list); i++) {
		json *entry = json_object_array_get_idx(list, i);

		add_image(images, all, json_member_text(entry, "Config"),
			  json_member_texts(memory, entry, "Layers"),
			  json_member_texts(memory, entry, "RepoTags"));
	}
}

static const char *blob_path(json *descriptor)
{
	return format(
		"blobs/sha256/%s",
		text_or_empty(text_after(json_member_text(descriptor, "digest"), HASH_PREFIX)));
}

/* A reference with no colon or slash is only a tag, which names nothing. */
static strings names_in(json *descriptor, strings inherited)
{
	json *annotations = json_member(descriptor, "annotations", json_type_object);
	const char *name = json_member_text(annotations, "io.containerd.image.name");
	strings names = { 0 };

	if (!*name)
		name = json_member_text(annotations, "org.opencontainers.image.ref.name");
	if (!strpbrk(name, ":/"))
		return inherited;
	strings_add(memory, &names, name);
	return names;
}

/* An index may list others, as of an image for several platforms, but no deeper. */
static void add_index(archived_images *images, members all, json *index, strings names, bool is_top)
{
	json *list = json_member(index, "manifests", json_type_array);

	if (json_length(list) > MOST_IMAGES)
		refuse("it has over %d images; save fewer", MOST_IMAGES);
	for (size_t i = 0; i < json_length(list); i++) {
		json *descriptor = json_object_array_get_idx(list, i),
		     *platform = json_member(descriptor, "platform", json_type_object);

		if (platform &&
		    !recipe_is_own_platform(format("%s/%s", json_member_text(platform, "os"),
						   json_member_text(platform, "architecture"))))
			continue;

		json *manifest = json_at(all, blob_path(descriptor));
		json *layers = json_member(manifest, "layers", json_type_array);
		strings paths = { 0 };

		for (size_t at = 0; at < json_length(layers); at++)
			strings_add(memory, &paths,
				    blob_path(json_object_array_get_idx(layers, at)));
		if (layers)
			add_image(images, all,
				  blob_path(json_member(manifest, "config", json_type_object)),
				  paths, names_in(descriptor, names));
		else if (is_top)
			add_index(images, all, manifest, names_in(descriptor, names), false);
	}
}

archived_images contents_read(int archive, uint64_t room)
{
	const members all = read_members(archive, room);
	archived_images images = { 0 };

	if (find(all, "manifest.json") >= 0)
		add_dockers(&images, all, json_at(all, "manifest.json"));
	else if (find(all, "index.json") >= 0)
		add_index(&images, all, json_at(all, "index.json"), (strings){ 0 }, true);
	if (!images.n)
		refuse("it has no image for linux/%s; make one with 'docker save', or ADD a "
		       "container's files in a build FROM scratch",
		       recipe_architecture());
	return images;
}
