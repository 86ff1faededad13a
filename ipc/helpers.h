/*
 * What the broker's conversations with its helpers share. The broker opens a channel, the helper
 * forks a child for it, and each question there gets one answer: of the same type, or a problem.
 * Both sides are of one release, since the broker starts its helpers itself.
 */
#pragma once

#include "common/frame.h"
#include "model/problem.h"

#define HELPER_VERSION 1

/* HELPER_PROBLEM is a refusal. Each conversation numbers its questions from the next. */
enum { HELPER_PROBLEM = 1, HELPER_FIRST_QUESTION };
