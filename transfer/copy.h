/*
 * The stream behind `docker cp`, between the launcher and the guest, so that an image needs no
 * tar. Both report failures on stderr.
 */
#pragma once

#include "common/util.h"

/*
 * The guest's program takes these words to write or read a stream, and they name its version. A
 * new layout gets new words, which an older guest then refuses before a byte has moved.
 */
#define COPY_PACK_V1 "pack"
#define COPY_PACK_FOLLOWED_V1 "pack-followed"
#define COPY_UNPACK_V1 "unpack"

/*
 * Writes the file, symlink or tree at `path`; with `follow`, what a symlink there leads to. Other
 * kinds of file in a tree are left out, with a warning. So is what cannot be read, but that is a
 * failure.
 */
MUST_USE bool copy_pack(const char *path, bool follow, int out);

/*
 * Unpacks into `destination` as `name` if that is a directory, and else as `destination` itself.
 * The stream may be hostile: it chooses neither name, and no symlink below them is followed.
 */
MUST_USE bool copy_unpack(int in, const char *destination, const char *name);
