/* Ports, links and hosts as people write them. Whatever reads one ends the process if it cannot. */
#pragma once

#include "model/spec.h"

/* 1 to 65535, or 0. */
uint16_t port_number(const char *text);
/* [LOCAL:]PORT */
struct route route_parse(const char *text);
/* Where it is on the host, for people. */
const char *route_address(const struct route *route);

/* Before an item is added to one of the lists in a sandbox's options, which has `count` so far. */
void options_check_room(size_t count, const char *what);
void options_add_port(struct spec_options *options, struct route route);
void options_add_host(struct spec_options *options, const char *name, const char *address);
/* SANDBOX:PORT */
void options_add_link(struct spec_options *options, const char *text);
strings link_texts(link_list links);
