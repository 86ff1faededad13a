/* For a connection's thread, without the config's lock, since each of these waits. */
#include "proxy/worker/needs.h"

#include "proxy/channel/link.h"

#define MAX_HASHED_BODY (32 * MIB)
/* That a refusal makes, as it puts them into packets. */
#define COPIES_OF_REFS 6

static struct bytes read_so_far(const struct upload *upload)
{
	return (struct bytes){ upload->ahead, (uint32_t)upload->size };
}

/* Each try reads from the start, so each waits for twice as much as the last. */
static enum refusal read_push(struct upload *upload, struct asked_request *asked)
{
	enum reading reading = READ_MORE;
	size_t taken = 0;

	for (size_t wanted = 1; reading == READ_MORE && wanted <= 2 * MAX_GIT_PREAMBLE;
	     wanted = 2 * (upload->size > wanted ? upload->size : wanted)) {
		OWNED_ARENA struct arena scratch = { 0 };
		const enum refusal refusal = upload_read_ahead(upload, wanted, MAX_GIT_PREAMBLE);

		if (refusal)
			return refusal;
		reading =
			git_read_push(&scratch, &asked->head, read_so_far(upload),
				      upload_is_whole(upload), &(ref_changes){ 0 }, &asked->wishes);
		taken = scratch.size;
	}
	/* A few compressed bytes can hold many refs. */
	if (!upload_charge(upload, COPIES_OF_REFS * taken))
		return REFUSAL_BUSY;
	asked->git.is_understood = git_read_push(upload->arena, &asked->head, read_so_far(upload),
						 upload_is_whole(upload), &asked->git.refs,
						 &asked->wishes) == READ_DONE &&
				   !asked->wishes.has_options;
	return REFUSAL_NONE;
}

enum refusal needs_read_git_body(struct upload *upload, struct asked_request *asked)
{
	asked->git.is_read = true;
	if (asked->git.action == GIT_PUSH)
		return read_push(upload, asked);

	const enum refusal refusal = upload_read_ahead(upload, SIZE_MAX, MAX_GIT_PREAMBLE);

	asked->git.is_understood = !refusal && upload_is_whole(upload) &&
				   git_batch_only_downloads(&asked->head, read_so_far(upload));
	return refusal;
}

enum refusal needs_hash_body(struct upload *upload, struct asked_request *asked)
{
	if (asked->head.length > MAX_HASHED_BODY)
		return REFUSAL_AWS_TOO_LARGE;

	/* One more, so that chunks of just that size are read to their end. */
	const enum refusal refusal = upload_read_ahead(upload, SIZE_MAX, MAX_HASHED_BODY + 1);

	if (refusal || !upload_is_whole(upload))
		return refusal ?: REFUSAL_AWS_TOO_LARGE;
	asked->body_hash = aws_hash(upload->ahead, upload->size);
	return REFUSAL_NONE;
}

enum refusal needs_mint(const char *name)
{
	return link_record((struct proxy_event){ .kind = EVENT_MINT, .name = name });
}
