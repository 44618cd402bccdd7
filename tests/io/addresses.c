/* Addresses, and weft_dial with a mock resolver. No query reaches the network. */
#include "sockets.h"

#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>

static weft_event resolver_may_answer;
static weft_sem started_queries;

/* Replaces the C library's. "slow-N.test" is 127.0.0.N once `resolver_may_answer` is set, and
 * "several.test" is 127.0.0.2 to 127.0.0.4. Any other name but localhost is unknown. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    int (*real_getaddrinfo)(const char *, const char *, const struct addrinfo *,
                            struct addrinfo **) = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = *req;
    numeric.ai_flags |= AI_NUMERICHOST;
    char number[32];
    if (name && strncmp(name, "slow-", 5) == 0) {
        weft_sem_post(&started_queries);
        CHECK_OK(weft_event_wait(&resolver_may_answer));
        snprintf(number, sizeof number, "127.0.0.%ld", strtol(name + 5, nullptr, 10));
        return real_getaddrinfo(number, service, &numeric, pai);
    }
    if (!name || strcmp(name, "several.test") != 0)
        return real_getaddrinfo(name && strcmp(name, "localhost") == 0 ? "127.0.0.1" : name,
                                service, &numeric, pai);
    for (int i = 2; i <= 4; i++, pai = &(*pai)->ai_next) {
        snprintf(number, sizeof number, "127.0.0.%d", i);
        CHECK_OK(real_getaddrinfo(number, service, &numeric, pai));
    }
    return 0;
}

static void check_resolves(const char *network, const char *address, const char *expected)
{
    weft_address resolved[4];
    char text[WEFT_ADDRESS_MAX];
    CHECK(weft_resolve(resolved, 4, network, address) >= 1);
    CHECK_EQ(weft_address_format(&resolved[0], text, sizeof text), strlen(expected));
    if (strcmp(text, expected) != 0)
        fail(__FILE__, __LINE__, "%s resolved to %s, expected %s", address, text, expected);
    CHECK_EQ(weft_address_format(&resolved[0], text, strlen(expected)), -ENOSPC);
}

FIBER_TEST(supported_address_forms_resolve)
{
    check_resolves("tcp", "localhost:80", "127.0.0.1:80");
    check_resolves("tcp", ":8080", "127.0.0.1:8080");
    check_resolves("tcp6", ":8080", "[::1]:8080");
    check_resolves("tcp", "[::1]:80", "[::1]:80");
    check_resolves("TCP", "127.0.0.1:065535", "127.0.0.1:65535");
    check_resolves("udp", "[fe80::1%lo]:53", "[fe80::1%1]:53");
    check_resolves("udp", "[fe80::1%1]:53", "[fe80::1%1]:53");
    check_resolves("tcp", "[::ffff:127.0.0.1]:1", "127.0.0.1:1");
    check_resolves("unix", "some dir/a:b", "some dir/a:b");
    check_resolves("unix", "@abstract", "@abstract");
}

FIBER_TEST(port_may_be_service_name)
{
    if (!getservbyname("http", "tcp"))
        skip("this machine has no list of services");
    check_resolves("tcp", "localhost:http", "127.0.0.1:80");
    check_resolves("tcp", "[::1]:https", "[::1]:443");
    check_resolves("tcp4", ":ssh", "127.0.0.1:22");
}

static void check_rejected(const char *network, const char *address, int error)
{
    weft_io *io;
    weft_address resolved;
    if (weft_resolve(&resolved, 1, network, address) != error)
        fail(__FILE__, __LINE__, "\"%s\" was not rejected with %d", address, error);
    CHECK_EQ(weft_listen(&io, network, address), error);
    CHECK_EQ(weft_dial(&io, network, address), error);
}

FIBER_TEST(malformed_addresses_are_rejected)
{
    static const char *const malformed[] = {
        "",
        ":",
        "80",
        "localhost",
        "localhost:",
        "127.0.0.1:65536",
        "127.0.0.1:-1",
        "127.0.0.1:+80",
        "127.0.0.1:80x",
        "127.0.0.1: 80",
        "127.0.0.1:80 ",
        "127.0.0.1:99999999999999999999999",
        "127.0.0.1:80:80",
        "::1:80",
        "[::1]",
        "[::1]80",
        "[::1:80",
        "[]:80",
        "[localhost]:80",
        "[::g]:80",
        "[::1%]:80",
        "[::1%nowhere]:80",
        "127.1:80",
        "127.0.0.256:80",
        "local host:80",
        "http://localhost:80",
        "localhost:80/",
        "me@localhost:80",
        "localhost:no-such-service",
    };
    for (size_t i = 0; i < sizeof malformed / sizeof malformed[0]; i++)
        check_rejected("tcp", malformed[i], -EINVAL);
    char oversized[2000] = "";
    memcpy((char *)memset(oversized, 'a', 1990) + 1990, ":80", 4);
    check_rejected("tcp", oversized, -EINVAL);
    check_rejected("unix", oversized, -ENAMETOOLONG);
    check_rejected("unix", "", -EINVAL);
    check_rejected("sctp", "127.0.0.1:80", -EINVAL);
    check_rejected(nullptr, "127.0.0.1:80", -EINVAL);
    check_rejected("tcp4", "[::1]:80", -EAFNOSUPPORT);
    check_rejected("tcp", "unknown.test:80", -ENOENT);
}

static int get_local_port(weft_io *io)
{
    weft_address address;
    CHECK_OK(weft_local_address(io, &address));
    return weft_address_port(&address);
}

static int dial_host(weft_io **out, const char *host, int port)
{
    char address[64];
    snprintf(address, sizeof address, "%s:%d", host, port);
    return weft_dial(out, "tcp", address);
}

FIBER_TEST(empty_host_listens_on_ipv4_and_ipv6)
{
    skip_without_ipv6();
    weft_io *listener = open_listener("tcp", ":0");
    static const char *const hosts[] = {"127.0.0.1", "[::1]", "localhost", ""};
    for (size_t i = 0; i < 4; i++) {
        weft_io *io;
        CHECK_OK(dial_host(&io, hosts[i], get_local_port(listener)));
        disconnect((connection){io, accept_connection(listener)});
    }
    CHECK_OK(weft_close(listener));
}

/* A listener with a full backlog drops further SYNs, like a host that is down. */
static connection create_unresponsive_listener(const char *address)
{
    weft_io *listener = open_listener("tcp", address);
    CHECK_OK(listen(weft_fd(listener), 0));
    return (connection){listener, dial_listener(listener, "tcp")};
}

FIBER_TEST(dial_skips_unresponsive_and_refusing_addresses)
{
    int descriptor_count = count_descriptors();
    connection unresponsive = create_unresponsive_listener("127.0.0.2:0");
    int port = get_local_port(unresponsive.local);
    char address[32];
    snprintf(address, sizeof address, "127.0.0.4:%d", port);
    weft_io *listener = open_listener("tcp", address);
    weft_io *io;
    CHECK_OK(dial_host(&io, "several.test", port));
    CHECK(strcmp(get_peer_address(io), address) == 0);
    disconnect((connection){io, listener});

    WEFT_WITH_TIMEOUT (300 * WEFT_MS, nullptr)
        CHECK_EQ(dial_host(&io, "several.test", port), -ETIMEDOUT);
    WEFT_WITH_TIMEOUT (10 * WEFT_MS, nullptr)
        CHECK_EQ(dial_host(&io, "several.test", port), -ETIMEDOUT);
    disconnect(unresponsive);
    CHECK_EQ(dial_host(&io, "several.test", port), -ECONNREFUSED);
    CHECK_EQ(count_descriptors(), descriptor_count);
}

static void *dial_unix(void *listener)
{
    return as_pointer(weft_close(dial_listener(listener, "unix")));
}

FIBER_TEST(dial_waits_while_unix_backlog_is_full)
{
    weft_io *listener = open_listener("unix", get_temporary_path("socket"));
    CHECK_OK(listen(weft_fd(listener), 0));
    dial_unix(listener);
    weft_fiber *client = spawn_parked(dial_unix, listener);
    CHECK_OK(accept_and_discard(listener));
    CHECK_OK(join(client));
    CHECK_OK(weft_close(listener));
}

static void *resolve_slow_name(void *index)
{
    char name[48];
    char expected[48];
    snprintf(name, sizeof name, "slow-%ld.test:80", (long)index + 1);
    snprintf(expected, sizeof expected, "127.0.0.%ld:80", (long)index + 1);
    check_resolves("tcp", name, expected);
    return as_pointer(1);
}

static void *resolve_first_slow_name(void *)
{
    return resolve_slow_name(nullptr);
}

static void *resolve_100_times(void *)
{
    return as_pointer(spawn_and_sum(100, resolve_first_slow_name));
}

FIBER_TEST(saturated_resolver_pool_does_not_block_other_io)
{
    weft_fiber *resolvers = spawn(resolve_100_times, nullptr);
    for (int i = 0; i < WEFT_POOL_THREADS; i++)
        CHECK_OK(weft_sem_wait(&started_queries));
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    disconnect(pair);
    weft_io *file;
    CHECK_OK(weft_open(&file, get_temporary_path("file"), O_CREAT | O_WRONLY, 0600));
    CHECK_OK(weft_close(file));
    CHECK_OK(weft_blocking(return_argument, nullptr, nullptr));
    CHECK(!weft_sem_try_wait(&started_queries));
    weft_event_set(&resolver_may_answer);
    CHECK_EQ(join(resolvers), 100);
}

static void *dial_with_deadline(void *unused)
{
    weft_io *io;
    WEFT_WITH_TIMEOUT (20 * WEFT_MS, nullptr)
        CHECK_EQ(weft_dial(&io, "tcp", "slow-1.test:80"), -ETIMEDOUT);
    return unused;
}

static void dial_100_times(void)
{
    spawn_and_sum(100, dial_with_deadline);
}

TEST(dial_times_out_while_resolver_hangs)
{
    dial_with_deadline(nullptr);
    run_body(2, false, dial_100_times);
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_sched_start(sched));
    wait_until_parked(sched, spawn_in(sched, resolve_slow_name, nullptr));
    weft_sched_free(sched);
    weft_event_set(&resolver_may_answer);
    resolve_slow_name(nullptr);
}
