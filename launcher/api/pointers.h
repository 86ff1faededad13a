/* What leads Docker's clients to the API's socket. Each ends the process on failure. */
#pragma once

/* Before anything is changed: fails where the next would have to replace what it cannot read. */
void pointers_check(void);
/* `at_login` is one more line for the shell, or empty. Each change is named on stdout. */
void pointers_add(const char *socket, const char *at_login);
void pointers_remove(void);
