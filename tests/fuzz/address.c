/* Fuzzes the address parser. No name is resolved, and no socket is created. */
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

int __real_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **results);

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **results)
{
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST | AI_NUMERICSERV;
    return __real_getaddrinfo(host, service, &numeric, results);
}

/* An address that parses must survive a round trip through weft_address_format. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const networks[] = {"tcp", "tcp4", "tcp6", "udp", "unix", "unixgram"};
    if (!size)
        return 0;
    const char *network = networks[data[0] % 6];
    char *input = strndup((const char *)data + 1, size - 1);
    weft_address first, second;
    char text[WEFT_ADDRESS_MAX];
    if (weft_resolve(&first, 1, network, input) > 0 &&
        (weft_address_format(&first, text, sizeof text) < 0 ||
         weft_resolve(&second, 1, network, text) != 1 || first.length != second.length ||
         memcmp(&first.storage, &second.storage, first.length) != 0))
        abort();
    free(input);
    return 0;
}
