/* The caller's signals and terminal, while a command runs. */
#pragma once

#include "model/command.h"

#include <signal.h>
#include <sys/ioctl.h>

/* The signal that asked us to end, or 0. */
extern volatile sig_atomic_t ending_signal;

/* Until there is a command, such a signal ends us, after `last_words` on stdout, if any. */
void signals_catch(const char *last_words);
/* From now on, signals go to the command, and window sizes to `pty` if that is not -1. */
void signals_pass_to(int signal_pipe, int pty);
/* For a job's terminal, which stays with the guest. */
void signals_pass_sizes(void);

/* In a process with no terminal: the size of its client's, which may change. Or NULL. */
extern const volatile struct winsize *terminal_elsewhere;
void terminal_size(struct command *command);
/* Undone by terminal_restore, at exit, and on any signal that kills us. */
void terminal_make_raw(void);
void terminal_hide_input(void);
void terminal_restore(void);
