/*
 * The forwarder's own process, and its standby. Each has the listeners, and starts the other again
 * if that is killed, so that a port is gone only if both are at once.
 */
#pragma once

#include "launcher/ports/listeners.h"

/* The launcher runs itself with one of these first words, and forwarder_main gets them all. */
#define FORWARDER_WORD "--keep-ports"
#define STANDBY_WORD "--await-forwarder"

/*
 * `channel` becomes its stdout: a pipe for a forwarder's first news, or a standby's socket; or -1.
 */
void forwarder_start(const char *word, const char *sandbox, listeners all, int losses_file,
		     int channel);
int forwarder_main(char **words);
