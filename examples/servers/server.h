/* The accept loop and the graceful shutdown that the servers share. */
#ifndef SERVER_H
#define SERVER_H

#include <weft/weft.h>

/* Runs `handler` in a fiber for each connection, and closes the connection when it returns. SIGINT
 * or SIGTERM closes the listener and cancels the handlers. Their shielded scopes may run for ten
 * more seconds, or until a second signal. Returns the exit status for main. */
int run_server(const char *address, void (*handler)(weft_io *connection));

/* Prints `subject` and the text of `error`, a negative errno value. Returns EXIT_FAILURE. */
int report_error(const char *subject, int error);

#endif
