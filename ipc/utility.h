/*
 * What the guest does in a utility container: one with no mount, value or network, in which
 * nothing else runs. The guest answers by its exit status.
 */
#pragma once

/* Here, and not in the image's files, so that no symlink leads elsewhere and nothing is left. */
#define UTILITY_PROGRAM "/dev/.gangway"
#define UTILITY_DONE 64

/*
 * Which of the places that get a tmpfs hold files of the image's: nothing under a mount can be
 * seen. The status has a bit more for each of SURVEY_PLACES, from the lowest.
 */
#define GUEST_SURVEY "survey"
#define SURVEY_PLACES "/workspace", "/home", "/root"
#define SURVEY_ALL 7

/* PATH...: removes our own mount points, and each of these that is empty. */
#define GUEST_TIDY "tidy"

/*
 * SIZE: makes the image's files what they are in a kept container, whose changes are mounted here.
 * It fails if they are more than the mounter has measured, which cannot see beneath a mount.
 */
#define GUEST_APPLY "apply"
#define UTILITY_CHANGES "/dev/.changes"
