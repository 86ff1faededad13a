#include "launcher/guard/children.h"

#include "common/path.h"
#include "ipc/launcher.h"
#include "launcher/guard/evidence.h"
#include "launcher/guard/paths.h"

#include <sys/stat.h>

#define FRAME_TIMEOUT (5 * SECOND)
#define MOST_STARTING 128

/* A child that is starting. */
static struct starting {
	int channel;
	bool may_write;
} starting[MOST_STARTING];
static size_t starting_count;
static struct protection parents;

void guard_children_begin(const struct protection *protection)
{
	parents = *protection;
}

/* The mounts are sorted, so the last that holds it is the one that it lies in. */
static const struct mount *mount_of(const struct cover *cover)
{
	const struct mount *found = NULL;

	EACH(mount, guard_mounts.mounts)
		if (path_within(cover->target, mount->target))
			found = mount;
	return found;
}

static const char *joined(struct arena *arena, const char *directory, const char *below)
{
	return *below ? path_join(arena, directory, below) : directory;
}

static bool hides_a_value(const struct cover *cover)
{
	return cover->text && strstr(cover->text, PLACEHOLDER_MARK);
}

static void add_cover(struct arena *arena, struct child_protection *child, struct cover cover,
		      const char *target)
{
	cover.target = target;
	EACH(other, child->covers)
		if (streq(other->target, target))
			return;
	if (child->covers.n < MAX_COVERS)
		*PUSH(arena, child->covers) = cover;
	else
		child->refusal =
			"the container's mounts have too many files that are guarded; mount fewer";
}

/*
 * A mask stays on its file if the parent moves a directory above that. A child that has only a part
 * of the mount could so be handed the bare file, and one that names the file gets it by its inode.
 */
static void pass_cover(struct arena *arena, struct child_protection *child,
		       const struct mount *childs, const struct cover *cover)
{
	const struct mount *own = mount_of(cover);
	const char *within = path_within(cover->target, own->target),
		   *path = joined(arena, own->source, within);
	const char *below = path_within(path, childs->source);
	struct stat st;

	if (!hides_a_value(cover)) {
		/* Whatever has moved is still watched. */
		if (below && lstat(path, &st) == 0 && st.st_ino == cover->inode)
			add_cover(arena, child, *cover, joined(arena, childs->target, below));
		else if (path_below(childs->source, path))
			add_cover(arena, child,
				  (struct cover){ .type = childs->type, childs->inode },
				  childs->target);
	} else if (childs->type == TYPE_DIRECTORY && strchr(within, '/') &&
		   path_below(childs->source, own->source)) {
		child->refusal = arena_format(
			arena,
			"%s holds a held credential, which stays hidden only in a container that "
			"has all of %s; mount that, or take the credential out of the file",
			cover->target, own->target);
	} else if (below) {
		add_cover(arena, child, *cover, joined(arena, childs->target, below));
	} else if (childs->type == TYPE_FILE && childs->inode == cover->inode) {
		add_cover(arena, child, *cover, childs->target);
	}
}

void guard_children_take(int given)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int channel = given;
	const int64_t deadline = clock_after(FRAME_TIMEOUT);
	struct child_protection child = { 0 };
	bool may_write = false;
	struct frame frame;

	if (starting_count == MOST_STARTING ||
	    frame_receive(channel, &arena, MAX_REQUEST_SIZE, false, deadline, &frame) < 0 ||
	    !FRAME_READ(&frame, GUARDS_VERSION, FRAME_CHILD, protection_wire_child, &child))
		return;
	child.watches_all = parents.watches_all;
	EACH(mount, child.mounts) {
		may_write |= !mount->read_only;
		EACH(cover, parents.covers)
			pass_cover(&arena, &child, mount, cover);
	}
	if (FRAME_SEND(channel, GUARDS_VERSION, FRAME_CHILD, protection_wire_child, &child,
		       deadline) == 0)
		starting[starting_count++] = (struct starting){ fd_move(&channel), may_write };
}

void guard_children_watch(struct arena *arena, poll_list *watched)
{
	for (size_t i = 0; i < starting_count; i++)
		*PUSH(arena, *watched) = (struct pollfd){ starting[i].channel, POLLIN };
}

/* The child runs nothing until the byte is written. */
static void take_lease(const struct starting *child)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct frame frame;
	int *fds = frame.fds.v;

	if (frame_receive(child->channel, &arena, KIB, true, clock_after(FRAME_TIMEOUT), &frame) <
	    0)
		return;
	if (frame_is(&frame, GUARDS_VERSION, FRAME_LEASE) && frame.fds.n >= LEASE_WRITES) {
		if (child->may_write)
			evidence_add_child(fd_move(&fds[LEASE_PROCESS]),
					   frame.fds.n > LEASE_WRITES ? fd_move(&fds[LEASE_WRITES])
								      : -1);
		fd_write_all(fds[LEASE_SOCKET], "", 1);
	}
	fds_close(&frame.fds);
}

void guard_children_advance(void)
{
	for (size_t i = starting_count; i--;) {
		if (fd_wait(starting[i].channel, POLLIN, 0) < 0)
			continue;
		take_lease(&starting[i]);
		close(starting[i].channel);
		starting[i] = starting[--starting_count];
	}
}

void guard_children_end(void)
{
	while (starting_count)
		close(starting[--starting_count].channel);
	parents = (struct protection){ 0 };
}
