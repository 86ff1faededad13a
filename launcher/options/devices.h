/* --device, --gpus and --allocation, for both command lines. */
#pragma once

#include "launcher/options/args.h"
#include "model/spec.h"

bool devices_option(struct args *args, struct spec_request *spec);
bool devices_allocation_option(struct args *args, struct spec_request *spec);
/* Ends the process unless it is a CDI name. */
const char *devices_name(const char *text);
void devices_add(struct spec_options *options, const char *name);
/* As `struct spec_options` has them. Ends the process at what cannot be read. */
const char *devices_gpus(const char *typed);
