/*
 * gangway-storage STORAGE_DIR, with the broker on stdin. It is root-equivalent: it mounts file
 * systems, and changes a new sandbox's mounts. It takes only the broker's questions. No user ever
 * gets a disk's file or its device, so the kernel reads only file systems that it wrote itself.
 */
#include "helpers/serve.h"
#include "helpers/storage/storage.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#define MAX_QUESTION (2 * MIB)

static struct arena arena;
struct arena *const memory = &arena;
static int broker, lock = -1;

void give_up(const char *what)
{
	struct problem problem;

	if (errno == ELOOP || errno == ENOTDIR)
		problem_set(&problem, ERROR_BAD_MOUNT,
			    "cannot %s, since a file or a symlink is in the way; choose another "
			    "destination, or make a new container",
			    what);
	else
		problem_set(&problem, ERROR_STORAGE_UNAVAILABLE,
			    "cannot %s (%s); ask the administrator to run 'gangway doctor'", what,
			    strerror(errno));
	(void)!SERVE_REFUSE(broker, &problem);
	_exit(1);
}

void unlock(void)
{
	fd_drop(&lock);
}

/* The broker has a lock too. This one is for what an earlier broker's helper is still doing. */
static void enter_directory_of(uint32_t owner)
{
	const char *name = format("%u", owner);

	mkdir(name, 0700);
	lock = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	need(lock >= 0 && flock(lock, LOCK_EX) == 0 && fchdir(lock) == 0, "enter the storage");
}

static uint64_t perform_on(uint8_t type, const char *name)
{
	if (type == STORAGE_BEGIN_VOLUME)
		return volume_begin(name);
	if (type == STORAGE_MEASURE_VOLUME)
		return volume_measure(name);
	if (type == STORAGE_REMOVE_VOLUME)
		volume_remove(name);
	else if (type == STORAGE_SHOW_DISK)
		disk_mount(name, false);
	else if (type == STORAGE_HIDE_DISK)
		disk_unmount(name);
	else if (type == STORAGE_REMOVE_DISK)
		need(disk_remove(name),
		     "delete a disk, which a process of yours may still have open");
	return 0;
}

static uint64_t perform(struct frame *frame)
{
	const int process = frame->fds.n ? frame->fds.v[0] : -1;
	struct attach_question attach = { 0 };
	struct entry_question entry = { 0 };
	struct fill_question fill = { 0 };
	struct owners_question owners = { 0 };
	struct disk_question disk = { 0 };

	if (SERVE_READ(frame, STORAGE_OPEN_VOLUMES, disk_question_wire, &disk)) {
		enter_directory_of(disk.owner);
		return volumes_open(disk.size);
	}
	if (SERVE_READ(frame, STORAGE_FILL_VOLUME, fill_question_wire, &fill)) {
		enter_directory_of(fill.volume.owner);
		volume_fill(&fill, process);
		return 0;
	}
	if (SERVE_READ(frame, STORAGE_ATTACH_DISK, attach_question_wire, &attach)) {
		enter_directory_of(attach.container.owner);
		overlay_attach(&attach, process);
		return 0;
	}
	if (SERVE_READ(frame, STORAGE_UNSHIFT_OWNERS, owners_question_wire, &owners))
		return owners_unshift(&owners, process);
	errno = EINVAL;
	need(SERVE_READ(frame, frame->type, entry_question_wire, &entry), "read the question");
	enter_directory_of(entry.owner);
	return perform_on(frame->type, entry.name);
}

static void serve(int channel)
{
	struct frame question;

	broker = channel;
	fd_fill_standard();
	signal(SIGCHLD, SIG_DFL);
	alarm(STORAGE_SECONDS);
	if (frame_receive(channel, memory, MAX_QUESTION, true, NEVER, &question) < 0)
		return;

	uint64_t answer = perform(&question);

	unlock();
	(void)!SERVE_ANSWER(channel, question.type, wire_u64, &answer);
}

int main(int argc, char **argv)
{
	/* To mount and grow disks, and to enter a sandbox. */
	const uint64_t for_mounts = 1U << CAP_SYS_ADMIN | 1U << CAP_SYS_RESOURCE |
				    1U << CAP_SYS_CHROOT | 1U << CAP_SYS_PTRACE;
	/*
	 * For files of any owner. An overlay copies a file up with the rights of whoever mounted
	 * it.
	 */
	const uint64_t for_files = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER |
				   1U << CAP_FSETID | 1U << CAP_SETFCAP;

	if (argc != 2 || chdir(argv[1]) < 0)
		errx(1, "gangwayd starts this program");
	clearenv();
	setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", true);
	/* Without CAP_KILL, our death would send no signal to a `cp` that runs as another user. */
	drop_to_root_with(for_mounts | for_files | 1U << CAP_SETUID | 1U << CAP_SETGID |
			  1U << CAP_KILL);
	if (filter_storage() < 0)
		errx(1, "cannot load the system call filter");
	serve_channels(serve);
}
