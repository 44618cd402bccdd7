/* A log aggregator: producers format lines, parsers route them by user, and shards total them. */
#include "bench.h"

#include <string.h>

enum {
    PRODUCER_COUNT = 4,
    PARSER_COUNT = 4,
    SHARD_COUNT = 4,
    USER_COUNT = 1000,
    CHANNEL_CAPACITY = 128,
};

typedef struct {
    char text[128];
} log_line;

typedef struct {
    long user, status, byte_count;
} log_record;

typedef struct {
    long request_count, error_count, byte_count;
} user_totals;

static long line_count;
static weft_chan *lines, *shard_inputs[SHARD_COUNT];
static user_totals shard_totals[SHARD_COUNT][USER_COUNT];

static log_record generate_record(long index)
{
    return (log_record){index * 7919 % USER_COUNT, index % 17 ? 200 : 500, index * 31 % 9973};
}

static void add_record(user_totals *totals, log_record record)
{
    totals[record.user].request_count++;
    totals[record.user].error_count += record.status >= 500;
    totals[record.user].byte_count += record.byte_count;
}

static void *produce_lines(void *producer_index)
{
    for (long i = (long)producer_index; i < line_count; i += PRODUCER_COUNT) {
        log_record record = generate_record(i);
        log_line line;
        snprintf(line.text, sizeof line.text, "time=%ld user=%ld status=%ld bytes=%ld", i,
                 record.user, record.status, record.byte_count);
        REQUIRE(weft_chan_send(lines, &line) == 0);
    }
    return nullptr;
}

static long parse_field(const log_line *line, const char *label)
{
    const char *field = strstr(line->text, label);
    REQUIRE(field);
    return strtol(field + strlen(label), nullptr, 10);
}

static void *parse_lines(void *)
{
    for (log_line line; weft_chan_recv(lines, &line) == 0;) {
        log_record record = {parse_field(&line, "user="), parse_field(&line, "status="),
                             parse_field(&line, "bytes=")};
        REQUIRE(weft_chan_send(shard_inputs[record.user % SHARD_COUNT], &record) == 0);
    }
    return nullptr;
}

static void *aggregate_records(void *shard_index)
{
    for (log_record record; weft_chan_recv(shard_inputs[(long)shard_index], &record) == 0;)
        add_record(shard_totals[(long)shard_index], record);
    return nullptr;
}

static double bench_log_aggregator(long count)
{
    line_count = count;
    int64_t start = weft_now();
    REQUIRE(weft_chan_new(&lines, sizeof(log_line), CHANNEL_CAPACITY) == 0);
    for (long i = 0; i < SHARD_COUNT; i++)
        REQUIRE(weft_chan_new(&shard_inputs[i], sizeof(log_record), CHANNEL_CAPACITY) == 0);
    weft_fiber **aggregators = spawn_many(SHARD_COUNT, aggregate_records);
    weft_fiber **parsers = spawn_many(PARSER_COUNT, parse_lines);
    join_many(spawn_many(PRODUCER_COUNT, produce_lines), PRODUCER_COUNT);
    weft_chan_close(lines);
    join_many(parsers, PARSER_COUNT);
    for (long i = 0; i < SHARD_COUNT; i++)
        weft_chan_close(shard_inputs[i]);
    join_many(aggregators, SHARD_COUNT);
    static user_totals merged[USER_COUNT];
    for (long user = 0; user < USER_COUNT; user++)
        merged[user] = shard_totals[user % SHARD_COUNT][user];
    double ns_per_op = get_ns_per_op(start, count);

    static user_totals expected[USER_COUNT];
    for (long i = 0; i < count; i++)
        add_record(expected, generate_record(i));
    REQUIRE(memcmp(merged, expected, sizeof merged) == 0);
    weft_chan_free(lines);
    for (long i = 0; i < SHARD_COUNT; i++)
        weft_chan_free(shard_inputs[i]);
    return ns_per_op;
}

const workload log_aggregator_workloads[] = {{"log_aggregator", bench_log_aggregator},
                                             {nullptr, nullptr}};
