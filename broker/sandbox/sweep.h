/* Removes what belongs to no sandbox in the table: containers, directories and state files. */
#pragma once

/* A thread. Start it after the sandboxes have been recovered. */
void *sweep_forever(void *unused);
/* For a tear-down that had to leave something behind. */
void sweep_soon(void);
/*
 * Has the engine delete the files of users' images that gangway-images has dropped. Any thread may.
 */
void sweep_images(void);
