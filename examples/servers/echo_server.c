/* Sends each connection's bytes back to it. */
#include "server.h"

#include <stdio.h>

static void echo_connection(weft_io *connection)
{
    char buffer[32 << 10];
    ssize_t size;
    do {
        size = weft_read(connection, buffer, sizeof buffer);
    } while (size > 0 && weft_write(connection, buffer, (size_t)size) == size);
}

int main(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(stderr, "usage: %s [ADDRESS]\n", argv[0]);
        return 2;
    }
    return run_server(argc > 1 ? argv[1] : "127.0.0.1:7007", echo_connection);
}
