/* Parsing and formatting address strings. A numeric address never goes to the resolver. */
#include "io/io_util.h"
#include "io/net/endpoints.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

constexpr int MAX_HOST_LENGTH = 255;
constexpr size_t MAX_SERVICE_LENGTH = 63;
constexpr unsigned MAX_PORT = 65535;

static const char digits[] = "0123456789";

static bool contains_only(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

/* Rejects control characters, spaces, and the delimiters of URLs. */
static bool has_only_valid_characters(const char *text)
{
    while ((unsigned char)*text > ' ' && !strchr("[]/@\x7f", *text))
        text++;
    return !*text;
}

static bool parse_network(const char *network, int *family, int *type)
{
    static const struct {
        const char *name;
        int family, type;
    } networks[] = {
        {"tcp", AF_UNSPEC, SOCK_STREAM}, {"tcp4", AF_INET, SOCK_STREAM},
        {"tcp6", AF_INET6, SOCK_STREAM}, {"udp", AF_UNSPEC, SOCK_DGRAM},
        {"udp4", AF_INET, SOCK_DGRAM},   {"udp6", AF_INET6, SOCK_DGRAM},
        {"unix", AF_UNIX, SOCK_STREAM},  {"unixgram", AF_UNIX, SOCK_DGRAM},
    };
    for (size_t i = 0; i < WEFT_ARRAY_LENGTH(networks); i++) {
        if (strcasecmp(network, networks[i].name) == 0) {
            *family = networks[i].family;
            *type = networks[i].type;
            return true;
        }
    }
    return false;
}

static int parse_unix_path(weft_endpoints *out, const char *path)
{
    struct sockaddr_un parsed = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    bool is_abstract = *path == '@';
    if (length <= is_abstract || length >= sizeof parsed.sun_path)
        return length <= is_abstract ? -EINVAL : -ENAMETOOLONG;
    memcpy(parsed.sun_path + is_abstract, path + is_abstract, length - is_abstract);
    memcpy(&out->inline_addresses[0].storage, &parsed, sizeof parsed);
    out->inline_addresses[0].length =
        (unsigned)(offsetof(struct sockaddr_un, sun_path) + length + !is_abstract);
    out->count = 1;
    return 0;
}

/* Copies the host to `host`, and returns the port's text, or null if `address` is malformed. */
static const char *split_host_port(const char *address, char host[MAX_HOST_LENGTH + 1])
{
    bool is_bracketed = *address == '[';
    const char *start = address + is_bracketed;
    const char *end = strchr(start, is_bracketed ? ']' : ':');
    if (!end || end[is_bracketed] != ':' || end - start > MAX_HOST_LENGTH)
        return nullptr;
    memcpy(host, start, (size_t)(end - start));
    host[end - start] = '\0';
    const char *port = end + is_bracketed + 1;
    bool is_valid = *port && strlen(port) <= MAX_SERVICE_LENGTH && !strchr(port, ':') &&
                    !strchr("+-", *port) && has_only_valid_characters(port) &&
                    has_only_valid_characters(host) &&
                    is_bracketed == (strchr(host, ':') != nullptr);
    return is_valid ? port : nullptr;
}

/* Splits "fe80::1%eth0" or "fe80::1%2". Returns false if the zone names no interface. */
static bool parse_zone(const char *host, char host_without_zone[MAX_HOST_LENGTH + 1],
                       uint32_t *zone)
{
    size_t length = strcspn(host, "%");
    memcpy(host_without_zone, host, length);
    host_without_zone[length] = '\0';
    if (!host[length])
        return true;
    const char *name = host + length + 1;
    *zone =
        contains_only(name, digits) ? (uint32_t)strtoul(name, nullptr, 10) : if_nametoindex(name);
    return *zone != 0;
}

/* Returns false if `host` is not numeric. If it is not of `family`, it is valid but not added. */
static bool add_numeric_host(weft_endpoints *out, int family, const char *host, unsigned port)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
    char host_without_zone[MAX_HOST_LENGTH + 1];
    bool is_v4 = inet_pton(AF_INET, host, &v4.sin_addr) == 1;
    if (!is_v4 && !(parse_zone(host, host_without_zone, &v6.sin6_scope_id) &&
                    inet_pton(AF_INET6, host_without_zone, &v6.sin6_addr) == 1))
        return false;
    if (family != (is_v4 ? AF_INET6 : AF_INET)) {
        weft_address *address = &out->inline_addresses[out->count++];
        address->length = is_v4 ? sizeof v4 : sizeof v6;
        memcpy(&address->storage, is_v4 ? (void *)&v4 : (void *)&v6, address->length);
    }
    return true;
}

static int resolve_ip_address(weft_endpoints *out, int family, const char *address, bool is_passive)
{
    char host[MAX_HOST_LENGTH + 1];
    const char *service = split_host_port(address, host);
    if (!service)
        return -EINVAL;
    bool is_service_name = !contains_only(service, digits);
    unsigned long port = is_service_name ? 0 : strtoul(service, nullptr, 10);
    bool is_numeric = true;
    if (*host) {
        is_numeric = add_numeric_host(out, family, host, (unsigned)port);
    } else {
        add_numeric_host(out, family, is_passive ? "::" : "127.0.0.1", (unsigned)port);
        add_numeric_host(out, family, is_passive ? "0.0.0.0" : "::1", (unsigned)port);
    }

    /* The resolver would accept "127.1", "010.0.0.1" or "0x7f.1", as an unintended address. */
    bool is_malformed_numeric =
        !is_numeric && (strchr(host, ':') || contains_only(host, "0123456789.") ||
                        inet_aton(host, &(struct in_addr){}));
    if (port > MAX_PORT || is_malformed_numeric)
        return -EINVAL;
    if (is_numeric && !out->count)
        return -EAFNOSUPPORT;
    return is_numeric && !is_service_name
               ? 0
               : weft_look_up_host(out, family, host, service, is_passive);
}

int weft_resolve_endpoints(weft_endpoints *out, const char *network, const char *address,
                           bool is_passive)
{
    int family;
    out->count = 0;
    out->addresses = out->inline_addresses;
    if (!network || !address || !parse_network(network, &family, &out->type))
        return -EINVAL;
    out->is_dual_stack = family == AF_UNSPEC;
    int error = weft_check_cancellation_and_yield();
    if (error)
        return error;
    return family == AF_UNIX ? parse_unix_path(out, address)
                             : resolve_ip_address(out, family, address, is_passive);
}

void weft_free_endpoints(weft_endpoints *endpoints)
{
    if (endpoints->addresses != endpoints->inline_addresses)
        free(endpoints->addresses);
}

int weft_resolve(weft_address *out, size_t capacity, const char *network, const char *address)
{
    weft_endpoints endpoints;
    int error =
        out && capacity ? weft_resolve_endpoints(&endpoints, network, address, false) : -EINVAL;
    if (error)
        return error;
    size_t count = WEFT_MIN(capacity, endpoints.count);
    memcpy(out, endpoints.addresses, count * sizeof *out);
    weft_free_endpoints(&endpoints);
    return (int)count;
}

/* The port is at the same offset in both families. */
int weft_address_port(const weft_address *address)
{
    if (!address)
        return -EINVAL;
    struct sockaddr_in v4;
    memcpy(&v4, &address->storage, sizeof v4);
    return v4.sin_family == AF_INET || v4.sin_family == AF_INET6 ? ntohs(v4.sin_port)
                                                                 : -EAFNOSUPPORT;
}

static int format_unix_path(const weft_address *address, char *text, size_t size)
{
    const char *path = (const char *)&address->storage + offsetof(struct sockaddr_un, sun_path);
    int length = (int)address->length - (int)offsetof(struct sockaddr_un, sun_path);
    if (length <= 0)
        return snprintf(text, size, "%s", "");
    return *path ? snprintf(text, size, "%.*s", length, path)
                 : snprintf(text, size, "@%.*s", length - 1, path + 1);
}

/* A dual-stack listener sees IPv4 peers as IPv4-mapped addresses, which this prints as IPv4. */
static int format_ip_address(const weft_address *address, char *text, size_t size)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } ip;
    memcpy(&ip, &address->storage, sizeof ip);
    char host[INET6_ADDRSTRLEN];
    int port = weft_address_port(address);
    if (ip.v4.sin_family == AF_INET || IN6_IS_ADDR_V4MAPPED(&ip.v6.sin6_addr)) {
        const void *v4 =
            ip.v4.sin_family == AF_INET ? (void *)&ip.v4.sin_addr : &ip.v6.sin6_addr.s6_addr[12];
        return snprintf(text, size, "%s:%d", inet_ntop(AF_INET, v4, host, sizeof host), port);
    }
    inet_ntop(AF_INET6, &ip.v6.sin6_addr, host, sizeof host);
    return ip.v6.sin6_scope_id
               ? snprintf(text, size, "[%s%%%u]:%d", host, ip.v6.sin6_scope_id, port)
               : snprintf(text, size, "[%s]:%d", host, port);
}

int weft_address_format(const weft_address *address, char *text, size_t size)
{
    if (!address || !text || address->length > sizeof address->storage)
        return -EINVAL;
    bool is_unix = !address->length || address->storage.family == AF_UNIX;
    if (!is_unix && weft_address_port(address) < 0)
        return -EAFNOSUPPORT;
    int length =
        is_unix ? format_unix_path(address, text, size) : format_ip_address(address, text, size);
    return (size_t)length < size ? length : -ENOSPC;
}
