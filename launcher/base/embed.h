/*
 * A file of the source tree as a string. The Makefile must list it for the object that does this.
 */
#pragma once

#define EMBED(name, path)                                                                          \
	__asm__(".section .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.previous");          \
	extern const char name[] __attribute__((visibility("hidden")))
