#include "launcher/archive/packing.h"

#include "common/hash.h"
#include "launcher/archive/writer.h"
#include "launcher/base/digest.h"
#include "launcher/base/scratch.h"
#include "launcher/build/bases.h"
#include "launcher/build/export.h"
#include "launcher/requests/images.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#define OCI_CONFIG "application/vnd.oci.image.config.v1+json"
#define OCI_LAYER "application/vnd.oci.image.layer.v1.tar"

static char piece[256 * KIB];

static _Noreturn void has_no_room(void)
{
	die(ERROR_OUTPUT_FAILED, "cannot hold the image (%s); make room in TMPDIR or /var/tmp",
	    strerror(errno));
}

static struct blob blob_of_file(int fd)
{
	struct blob blob = { fd };
	crypto_hash_sha256_state state;

	crypto_hash_sha256_init(&state);
	for (ssize_t size; (size = pread(fd, piece, sizeof piece, (off_t)blob.size));) {
		if (size < 0)
			has_no_room();
		crypto_hash_sha256_update(&state, (uint8_t *)piece, (size_t)size);
		blob.size += (uint64_t)size;
	}
	blob.digest = digest_finish(memory, &state);
	return blob;
}

/* It frees the value. */
static struct blob blob_of_json(json *value)
{
	const char *text = json_line(memory, value);
	const int fd = scratch_file();

	json_object_put(value);
	if ((errno = -fd_write_all(fd, text, strlen(text))))
		has_no_room();
	return blob_of_file(fd);
}

/* It closes the plain one. */
static struct blob compressed(struct blob plain)
{
	const int fd = scratch_file();
	gzFile gzip = gzdopen(dup(fd), "wb");

	lseek(plain.fd, 0, SEEK_SET);
	for (ssize_t size; (size = read(plain.fd, piece, sizeof piece));)
		if (size < 0 || gzwrite(gzip, piece, (unsigned)size) != size)
			has_no_room();
	if (gzclose(gzip) != Z_OK)
		has_no_room();
	close(plain.fd);
	return blob_of_file(fd);
}

static json *describe(json *descriptor, const char *type, const struct blob *blob)
{
	json_add_text(descriptor, "mediaType", type);
	json_add_text(descriptor, "digest", blob->digest);
	json_add_number(descriptor, "size", blob->size);
	return descriptor;
}

static struct blob config_of(const struct image_facts *facts, json *settings, const char *layer)
{
	json *config = json_object_new_object(), *files = json_add_object(config, "rootfs"),
	     *history = json_add_object(json_add_array(config, "history"), NULL);

	json_add_text(config, "architecture", facts->info.architecture);
	json_add_text(config, "os", "linux");
	json_add_text(config, "created", facts->info.created);
	json_add(config, "config", json_object_get(settings));
	json_add_text(files, "type", "layers");
	json_add_texts(files, "diff_ids", (strings){ &layer, 1 });
	json_add_text(history, "created", facts->info.created);
	json_add_text(history, "created_by", "gangway");
	json_add_text(history, "comment",
		      facts->info.id); /* so that `audit trace` can follow it back */
	return blob_of_json(config);
}

static struct blob layer_of(int stream)
{
	const int fd = scratch_file();
	struct problem problem;

	if (!writer_pack(stream, "", fd, &problem))
		die_of(&problem);
	close(stream);
	return blob_of_file(fd);
}

struct packed packing_pack(struct runner *runner, const char *name, const char *destination,
			   bool compresses)
{
	const struct image_request asked = own_image_prefer(
		(struct image_request){ runner->like.spec.profile, name }, &runner->view);
	struct image_facts facts;
	struct problem problem;

	if (!image_ask(asked, false, &facts, &problem))
		die_of(&problem);

	const struct start_image image = bases_describe(asked, &facts);
	const char *in_full = image_in_full(asked.name);
	struct packed packed = { image.id,
				 in_full && !text_after(in_full, UNTAGGED) && !strchr(in_full, '@')
					 ? in_full
					 : NULL,
				 layer_of(export_files(runner, &image, destination)) };
	json *manifest = json_object_new_object();

	packed.config = config_of(&facts, image.settings, packed.layer.digest);
	if (compresses)
		packed.layer = compressed(packed.layer);
	json_add_number(manifest, "schemaVersion", 2);
	json_add_text(manifest, "mediaType", OCI_MANIFEST);
	describe(json_add_object(manifest, "config"), OCI_CONFIG, &packed.config);
	describe(json_add_object(json_add_array(manifest, "layers"), NULL),
		 compresses ? OCI_LAYER "+gzip" : OCI_LAYER, &packed.layer);
	packed.manifest = blob_of_json(manifest);
	return packed;
}

strings packing_tags_of(const char *name)
{
	const own_images all = own_images_list(false).images;
	const char *in_full = text_or_empty(image_in_full(name)), *tag = strrchr(in_full, ':');
	strings tags = { 0 };

	EACH(image, all)
		EACH(other, image->names)
			if (tag && strncmp(*other, in_full, (size_t)(tag + 1 - in_full)) == 0)
				strings_add(memory, &tags, *other);
	return tags;
}

strings packing_names_meant(const char *name)
{
	const char *last = strrchr(name, '/') ? strrchr(name, '/') : name;
	strings names = strpbrk(last, ":@") ? (strings){ 0 } : packing_tags_of(name);

	if (!names.n)
		strings_add(memory, &names, name);
	return names;
}

packed_list packing_pack_all(struct runner *runner, strings names, const char *destination)
{
	const own_images own = own_images_list(false).images;
	packed_list all = { 0 };
	strings wanted = { 0 };

	EACH(name, names) {
		const strings meant = packing_names_meant(*name);

		EACH(each, meant)
			strings_add_once(memory, &wanted, *each);
	}
	EACH(name, wanted) {
		const struct own_image *image = own_image_named(own, *name);
		struct packed packed = { 0 };

		/* Two names of one image are still one image when they are loaded. */
		EACH(earlier, all)
			if (image && streq(earlier->id, image->id) &&
			    strings_have(image->names, text_or_empty(image_in_full(*name))))
				packed = *earlier;
		if (packed.id)
			packed.name = image_in_full(*name);
		else
			packed = packing_pack(runner, *name, destination, false);
		*PUSH(memory, all) = packed;
	}
	runner_await_stop(runner);
	return all;
}

static const char *path_of(const struct blob *blob)
{
	return format("blobs/sha256/%s", hash_digits(blob->digest));
}

static bool add_file(struct archive *archive, const char *path, struct blob blob)
{
	return lseek(blob.fd, 0, SEEK_SET) == 0 &&
	       writer_add(archive,
			  (struct layer_item){ LAYER_MEMBER, S_IFREG | 0644, .size = blob.size,
					       .path = path },
			  blob.fd);
}

static void add_to_lists(const struct packed *image, json *dockers, json *manifests)
{
	json *entry = json_add_object(dockers, NULL), *tags = json_add_array(entry, "RepoTags");
	json *descriptor =
		describe(json_add_object(manifests, NULL), OCI_MANIFEST, &image->manifest);

	json_add_text(entry, "Config", path_of(&image->config));
	json_add_text(json_add_array(entry, "Layers"), NULL, path_of(&image->layer));
	if (!image->name)
		return;

	json *annotations = json_add_object(descriptor, "annotations");

	json_add_text(tags, NULL, image_in_short(image->name));
	json_add_text(annotations, "io.containerd.image.name", image->name);
	json_add_text(annotations, "org.opencontainers.image.ref.name",
		      strrchr(image->name, ':') + 1);
}

bool packing_write_archive(packed_list images, int fd, struct problem *problem)
{
	OWNED_ARCHIVE struct archive *archive = writer_to_file(&fd);
	json *dockers = json_object_new_array(), *index = json_object_new_object(),
	     *manifests = json_add_array(index, "manifests"), *layout = json_object_new_object();
	strings written = { 0 };
	bool ok = true;

	json_add_number(index, "schemaVersion", 2);
	json_add_text(layout, "imageLayoutVersion", "1.0.0");
	EACH(image, images) {
		const struct blob blobs[] = { image->layer, image->config, image->manifest };

		add_to_lists(image, dockers, manifests);
		for (const struct blob *blob = blobs; blob < blobs + ARRAY_LEN(blobs); blob++) {
			ok = ok && (strings_have(written, blob->digest) ||
				    add_file(archive, path_of(blob), *blob));
			strings_add(memory, &written, blob->digest);
		}
	}
	ok = ok && add_file(archive, "oci-layout", blob_of_json(layout)) &&
	     add_file(archive, "index.json", blob_of_json(index)) &&
	     add_file(archive, "manifest.json", blob_of_json(dockers)) &&
	     archive_write_close(archive) == ARCHIVE_OK;
	fd = -1;
	return ok || problem_fail(problem, ERROR_OUTPUT_FAILED,
				  "cannot write the archive: %.200s; check where it goes",
				  text_or_empty(archive_error_string(archive)));
}
