#pragma once

#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

void traffic_http(char *data, size_t size);
void traffic_websocket(char *data, size_t size);
void traffic_hello(char *data, size_t size);
void traffic_dns(char *data, size_t size);
void traffic_git(char *data, size_t size);
void traffic_aws(char *data, size_t size);
