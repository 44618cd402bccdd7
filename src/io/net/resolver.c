/* Name resolution. getaddrinfo cannot be interrupted, so a query is on the heap, and a cancelled
 * caller leaves it for the pool to free. */
#include "blocking/thread_pool.h"
#include "io/net/endpoints.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <weft/detail/hooks.h>

typedef struct {
    weft_blocking_job job;
    struct addrinfo hints;
    struct addrinfo *results;
    int saved_errno;
    const char *host, *service; /* null, or in `strings` */
    char strings[];
} name_query;

/* The hook for getaddrinfo calls the C library directly, since this is a non-worker thread. */
static void *run_query(void *arg)
{
    name_query *query = arg;
    int status = getaddrinfo(query->host, query->service, &query->hints, &query->results);
    query->saved_errno = errno;
    return (void *)(intptr_t)status;
}

static void discard_query(weft_blocking_job *job)
{
    name_query *query = WEFT_CONTAINER_OF(job, name_query, job);
    if (query->results)
        freeaddrinfo(query->results);
    free(query);
}

/* FNV-1a. Each host name is one client of the pool. */
static uint64_t hash_host(const char *host)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; host && *host; host++)
        hash = (hash ^ (unsigned char)*host) * 0x100000001b3;
    return hash;
}

int weft_detail_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                            struct addrinfo **results, int *system_error)
{
    size_t host_size = host ? strlen(host) + 1 : 0;
    size_t service_size = service ? strlen(service) + 1 : 0;
    name_query *query = calloc(1, sizeof *query + host_size + service_size);
    if (!query)
        return EAI_MEMORY;
    query->job = (weft_blocking_job){
        .fn = run_query, .arg = query, .client_id = hash_host(host), .discard = discard_query};
    query->hints = hints ? *hints : (struct addrinfo){.ai_flags = AI_V4MAPPED | AI_ADDRCONFIG};
    query->host = host ? memcpy(query->strings, host, host_size) : nullptr;
    query->service = service ? memcpy(query->strings + host_size, service, service_size) : nullptr;
    int error = weft_run_blocking(WEFT_RESOLVER_POOL, &query->job);
    if (error) {
        *system_error = -error;
        return EAI_SYSTEM;
    }
    int status = (int)(intptr_t)query->job.result;
    if (status == EAI_SYSTEM)
        *system_error = query->saved_errno;
    else if (!status)
        *results = query->results;
    free(query);
    return status;
}

static int convert_getaddrinfo_error(int status, int system_error)
{
    switch (status) {
    case EAI_SERVICE:
        return -EINVAL;
    case EAI_AGAIN:
        return -EAGAIN;
    case EAI_MEMORY:
        return -ENOMEM;
    case EAI_SYSTEM:
        return system_error ? -system_error : -EIO;
    default:
        return -ENOENT;
    }
}

/* Returns the first entry from `entry` on whose family is `family`, or is not if `!must_match`. */
static const struct addrinfo *find_entry(const struct addrinfo *entry, int family, bool must_match)
{
    while (entry && (entry->ai_family == family) != must_match)
        entry = entry->ai_next;
    return entry;
}

/* The families alternate, so that weft_dial soon gets past one that is unreachable. */
static int copy_interleaved(weft_endpoints *out, const struct addrinfo *results, int first_family)
{
    size_t count = 0;
    for (const struct addrinfo *entry = results; entry; entry = entry->ai_next)
        count++;
    weft_address *addresses = count ? calloc(count, sizeof *addresses) : nullptr;
    if (!addresses)
        return count ? -ENOMEM : -ENOENT;
    const struct addrinfo *cursors[2] = {results, results}; /* `first_family`, and the others */
    for (size_t index = 0, group = 0; index < count; group ^= 1) {
        const struct addrinfo *entry = find_entry(cursors[group], first_family, group == 0);
        cursors[group] = entry ? entry->ai_next : nullptr;
        if (entry) {
            addresses[index].length = entry->ai_addrlen;
            memcpy(&addresses[index++].storage, entry->ai_addr, entry->ai_addrlen);
        }
    }
    out->addresses = addresses;
    out->count = count;
    return 0;
}

/* A listener on a named host prefers IPv4, which more clients can reach. A listener on the wildcard
 * address prefers IPv6, because that socket accepts both families. A UDP dial cannot tell whether
 * anything listens, so it makes the same choice as a listener on a named host. */
int weft_look_up_host(weft_endpoints *out, int family, const char *host, const char *service,
                      bool is_passive)
{
    struct addrinfo hints = {
        .ai_family = family, .ai_socktype = out->type, .ai_flags = is_passive ? AI_PASSIVE : 0};
    struct addrinfo *results;
    int system_error = 0;
    int status =
        weft_detail_getaddrinfo(*host ? host : nullptr, service, &hints, &results, &system_error);
    if (status)
        return convert_getaddrinfo_error(status, system_error);
    int first_family = is_passive && !*host                    ? AF_INET6
                       : is_passive || out->type == SOCK_DGRAM ? AF_INET
                                                               : results->ai_family;
    int error = copy_interleaved(out, results, first_family);
    freeaddrinfo(results);
    return error;
}
