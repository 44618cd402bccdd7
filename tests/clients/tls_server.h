/* The protocol of tls_server.c. A client sends one tls_fault, performs a handshake, and sends its
 * index as an int. Unless there is a fault, the server echoes the index and sends close_notify. */
#ifndef TLS_SERVER_H
#define TLS_SERVER_H

typedef enum : char {
    FAULT_NONE,
    FAULT_UNTRUSTED_CERTIFICATE,
    FAULT_GARBAGE, /* bytes that are not a TLS record */
    FAULT_EOF,     /* FIN without close_notify */
    FAULT_RESET,
} tls_fault;

#endif
