#include "launcher/archive/push.h"

#include "common/hash.h"
#include "launcher/archive/registry.h"
#include "launcher/requests/images.h"

static struct image_ref parts_of(const char *name)
{
	struct image_ref ref;

	if (!image_parse(memory, name, false, &ref) || *ref.version != ':')
		die(ERROR_BAD_IMAGE, "'%.300s' cannot be pushed; write REGISTRY/NAME:TAG", name);
	return ref;
}

const char *push_registry_of(const char *name)
{
	return parts_of(name).registry;
}

static struct registry_reply insist(struct registry *registry, struct registry_request request,
				    const char *what)
{
	const struct registry_reply reply = registry_ask(registry, request);

	if (reply.status / 100 != 2)
		registry_fail(registry, &reply, what);
	return reply;
}

/* False if it is there already, which a redirect to it says too. */
static bool send_blob(struct registry *registry, const struct blob *blob)
{
	const char *blobs = format("/v2/%s/blobs", registry->repository);
	const struct registry_request look = { "HEAD", format("%s/%s", blobs, blob->digest) };

	if (registry_ask(registry, look).status / 200 == 1)
		return false;

	const char *place = pairs_value(
		insist(registry, (struct registry_request){ "POST", format("%s/uploads/", blobs) },
		       "the upload")
			.headers,
		"location");

	insist(registry,
	       (struct registry_request){
		       "PUT",
		       format("%s%cdigest=%s", place, strchr(place, '?') ? '&' : '?', blob->digest),
		       "application/octet-stream", blob },
	       "the upload");
	return true;
}

struct packed push_image(struct runner *runner, const char *name, struct login login,
			 void (*tell)(const char *line))
{
	const struct image_ref ref = parts_of(name);
	const char *in_full = image_name(memory, &ref), *tag = ref.version + 1;
	const struct own_image *own = own_image_named(own_images_list(false).images, in_full);
	struct registry registry = { runner, ref.registry, ref.path, login };

	if (!own)
		die(ERROR_IMAGE_MISSING,
		    "An image does not exist locally with the tag: %.300s; give one of your own "
		    "that name with 'docker tag'",
		    name);
	tell(format("The push refers to repository [%s/%s]", ref.registry, ref.path));
	runner_open(runner);

	const struct packed image = packing_pack(runner, in_full, in_full, true);

	registry_open(&registry);
	tell(format("%.*s: %s", SHORT_ID_LENGTH, hash_digits(image.layer.digest),
		    send_blob(&registry, &image.layer) ? "Pushed" : "Layer already exists"));
	send_blob(&registry, &image.config);
	insist(&registry,
	       (struct registry_request){ "PUT", format("/v2/%s/manifests/%s", ref.path, tag),
					  OCI_MANIFEST, &image.manifest },
	       "the manifest");
	registry_close(&registry);
	close(image.layer.fd);
	tell(format("%s: digest: %s size: %ju", tag, image.manifest.digest,
		    (uintmax_t)image.manifest.size));
	return image;
}
