/* What the network benchmarks send. The Go and Tokio programs have the same reply. */
#ifndef MESSAGES_H
#define MESSAGES_H

#define REQUEST "GET /hello.txt HTTP/1.1\r\nHost: localhost\r\n\r\n"
#define BODY "Hello, world!"
#define REPLY "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\n" BODY

#endif
