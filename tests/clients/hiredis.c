/* The clients pass a token from the last index to the first, through blocking commands. */
#include "driver.h"

#include <hiredis/hiredis.h>

static redisContext *connect_to_redis(void)
{
    redisContext *redis = redisConnect("localhost", get_port("REDIS_PORT"));
    CHECK(redis && !redis->err);
    return redis;
}

/* The value of the token is the number of clients that have passed it on. */
static void pass_token(client *self)
{
    redisContext *redis = connect_to_redis();
    redisReply *reply;
    long token = 0;
    if (self->index + 1 < CLIENT_COUNT) {
        CHECK((reply = redisCommand(redis, "BLPOP token%d 0", self->index + 1)));
        token = strtol(reply->element[1]->str, nullptr, 10);
        freeReplyObject(reply);
    }
    CHECK((reply = redisCommand(redis, "RPUSH token%d %ld", self->index, token + 1)));
    freeReplyObject(reply);
    redisFree(redis);
    append_result(self, "token %ld, token + index %ld", token, token + self->index);
}

static void check_scope_timeout(void)
{
    redisContext *redis = connect_to_redis();
    WEFT_WITH_TIMEOUT (20 * WEFT_MS, nullptr)
        CHECK(!redisCommand(redis, "BLPOP nothing 0") && redis->err);
    redisFree(redis);
}

const workload client_workload = {
    .scenarios = {{CLIENT_COUNT, pass_token, "token *, token + index 999"}},
    .run_fiber_checks = check_scope_timeout,
};
