#include "launcher/guard/children.h"

#include "common/path.h"
#include "ipc/launcher.h"
#include "launcher/guard/evidence.h"
#include "launcher/guard/files.h"
#include "launcher/guard/paths.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define FRAME_TIMEOUT (5 * SECOND)
#define MOST_STARTING 128

/* A child that is starting. */
static struct starting {
	int channel;
	bool may_write;
} starting[MOST_STARTING];
static size_t starting_count;
static struct protection parents;
/* Those that can write nothing give no evidence, but may show a mask. */
static struct reader {
	int process;
	struct reader *next;
} * readers;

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

/* A cover goes onto the innermost mount at its target. */
static bool is_mounted_over(const struct child_protection *child, const struct mount *outer,
			    const char *target)
{
	EACH(other, child->mounts)
		if (path_below(other->target, outer->target) && path_within(target, other->target))
			return true;
	return false;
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
		   (path_below(childs->source, own->source) ||
		    (below &&
		     is_mounted_over(child, childs, joined(arena, childs->target, below))))) {
		child->refusal = arena_format(
			arena,
			"%s holds a held credential, which stays hidden only in a container that "
			"has all of %s, with no other mount on the way to it; mount that, or take "
			"the credential out of the file",
			cover->target, own->target);
	} else if (below) {
		add_cover(arena, child, *cover, joined(arena, childs->target, below));
	} else if (childs->type == TYPE_FILE && childs->inode == cover->inode) {
		add_cover(arena, child, *cover, childs->target);
	}
}

static bool shows(const struct child_protection *child, const char *path)
{
	EACH(mount, child->mounts)
		if (*mount->source && path_within(path, mount->source))
			return true;
	return false;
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
	child.search = parents.search;
	EACH(secret, parents.secrets)
		if (shows(&child, secret->path))
			*PUSH(&arena, child.secrets) = *secret;
	EACH(mount, child.mounts) {
		if (!*mount->source)
			continue;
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

static void drop_readers(bool even_live)
{
	for (struct reader **link = &readers, *reader; (reader = *link);) {
		if (!even_live && fd_wait(reader->process, POLLIN, 0) < 0) {
			link = &reader->next;
			continue;
		}
		*link = reader->next;
		close(reader->process);
		free(reader);
	}
}

static void add_reader(int process)
{
	struct reader *reader = malloc(sizeof *reader);

	/* The guard's end ends the sandbox. */
	if (!reader)
		_exit(1);
	drop_readers(false);
	*reader = (struct reader){ process, readers };
	readers = reader;
}

void guard_children_kill_readers(void)
{
	for (const struct reader *reader = readers; reader; reader = reader->next)
		syscall(SYS_pidfd_send_signal, reader->process, SIGKILL, NULL, 0);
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
		if (child->may_write) {
			/* The parent can move a covered path to where this child has it bare. */
			files_forget_covers();
			evidence_add_child(fd_move(&fds[LEASE_PROCESS]),
					   frame.fds.n > LEASE_WRITES ? fd_move(&fds[LEASE_WRITES])
								      : -1);
		} else {
			add_reader(fd_move(&fds[LEASE_PROCESS]));
		}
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
	drop_readers(true);
	parents = (struct protection){ 0 };
}
