/* Gets what the judgment of a request still needs: a part of its body, or a minted value. */
#pragma once

#include "proxy/worker/credentials.h"
#include "proxy/worker/upload.h"

enum refusal needs_read_git_body(struct upload *upload, struct asked_request *asked);
enum refusal needs_hash_body(struct upload *upload, struct asked_request *asked);
/* With REFUSAL_NONE, a config with the value has come. */
enum refusal needs_mint(const char *name);
