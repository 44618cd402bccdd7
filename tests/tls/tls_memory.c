/* The stack and heap that a connection uses. */
#include "tls_support.h"

#include <malloc.h>

/* Returns the fiber's stack usage after the handshake. */
static void *measure_handshake_stack(void *tls)
{
    CHECK_OK(weft_tls_handshake(tls));
    return as_pointer((long)weft_fiber_stack_used(weft_self()));
}

FIBER_TEST(handshake_uses_little_fiber_stack)
{
    skip_if_instrumented();
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    for (int round = 0; round < 2; round++) { /* the first also resolves symbols */
        weft_fiber *fibers[2];
        weft_attr attr = {.stack_size = (size_t)(round + 1) << 20}; /* a stack never used before */
        create_endpoints(endpoints, connect_tcp());
        for (int i = CLIENT; i <= SERVER; i++)
            CHECK_OK(weft_spawn_with(&fibers[i], &attr, measure_handshake_stack, endpoints[i].tls));
        for (int i = CLIENT; i <= SERVER; i++)
            CHECK(join(fibers[i]) < 6 << 10 || round == 0);
        reset_endpoints(endpoints);
    }
}

static long get_heap_size(void)
{
#ifdef __GLIBC__
    return (long)mallinfo2().uordblks;
#else
    skip("mallinfo2 needs glibc");
#endif
}

FIBER_TEST(idle_connection_holds_no_record_buffers)
{
    enum { RECORD_SIZE = 16 << 10, MESSAGE_SIZE = 2 * RECORD_SIZE };
    skip_if_instrumented();
    configure_version(TLS1_3_VERSION);
    for (int round = 0; round < 2; round++) { /* the first also fills caches */
        tls_endpoint endpoints[2];
        weft_fiber *readers[2];
        connection pair = connect_tcp();
        long heap_size = get_heap_size();
        create_endpoints(endpoints, pair);
        CHECK(get_heap_size() - heap_size < 2 * RECORD_SIZE || round == 0);
        complete_handshakes(endpoints);
        CHECK(SSL_free_buffers(endpoints[CLIENT].ssl) && SSL_free_buffers(endpoints[SERVER].ssl));
        heap_size = get_heap_size();
        for (int side = CLIENT; side <= SERVER; side++) {
            CHECK_EQ(weft_tls_write(endpoints[side].tls, large_data, MESSAGE_SIZE), MESSAGE_SIZE);
            expect_pattern(endpoints[!side].tls, MESSAGE_SIZE);
        }
        for (int side = CLIENT; side <= SERVER; side++)
            readers[side] = spawn_parked(read_tls_byte, endpoints[side].tls);
        CHECK(get_heap_size() - heap_size < RECORD_SIZE / 2 || round == 0);
        for (int side = CLIENT; side <= SERVER; side++) {
            weft_cancel(readers[side]);
            CHECK_EQ(join(readers[side]), -ECANCELED);
        }
        reset_endpoints(endpoints);
    }
}
