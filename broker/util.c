#include "broker/host.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

int replace_file(int directory, const char *name, const void *data, size_t size, unsigned mode,
		 bool sync)
{
	char temporary[128];

	snprintf(temporary, sizeof temporary, "%s.new", name);
	unlinkat(directory, temporary, 0);

	OWNED_FD int fd =
		openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd >= 0 && write_all(fd, data, size) == 0 && (!sync || fsync(fd) == 0) &&
	    renameat(directory, temporary, directory, name) == 0 &&
	    (!sync || fsync(directory) == 0))
		return 0;

	int r = -errno;

	unlinkat(directory, temporary, 0);
	return r;
}

bool start_thread(void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 512 * KIB);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

	int r = pthread_create(&thread, &attributes, run, argument);

	pthread_attr_destroy(&attributes);
	return r == 0;
}
