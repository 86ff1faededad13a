/* The settings of an image that the broker takes only from a request. */
#pragma once

#include "launcher/client/client.h"

/*
 * The Config of the request's image, which is pulled if need be. NULL if the broker will refuse it.
 */
json *image_settings_of(const struct spec_request *spec, const struct view *view);
/* Adds those that the request leaves open. */
void image_settings_apply(struct request *request, const struct profile *profile, json *settings);
/* Both, for run and start, unless nothing in the request can depend on them. */
void image_settings_complete(struct request *request, const struct view *view);
/* Once its command has failed: says what may be the reason. */
void image_settings_explain_failure(const struct request *request, const struct view *view);
/* The words that run this text in the image's shell. */
strings image_settings_in_shell(json *settings, const char *text);
