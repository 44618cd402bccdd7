/* The clients share a pool of connections to the PostgreSQL server that the PG variables name. */
#include "driver.h"

#include <libpq-fe.h>
#include <pthread.h>
#include <semaphore.h>

constexpr int MAX_CONNECTION_COUNT = 50;
static sem_t connection_permits;
static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
static PGconn *idle_connections[MAX_CONNECTION_COUNT];
static int idle_count;

/* Returns an idle connection, or else a new one. */
static PGconn *acquire_connection(void)
{
    CHECK_OK(sem_wait(&connection_permits));
    CHECK_OK(pthread_mutex_lock(&pool_mutex));
    PGconn *postgres = idle_count > 0 ? idle_connections[--idle_count] : nullptr;
    CHECK_OK(pthread_mutex_unlock(&pool_mutex));
    if (!postgres)
        postgres = PQconnectdb("");
    if (PQstatus(postgres) != CONNECTION_OK)
        fail(__FILE__, __LINE__, "%s", PQerrorMessage(postgres));
    return postgres;
}

static void close_connection(PGconn *postgres)
{
    PQfinish(postgres);
    CHECK_OK(sem_post(&connection_permits));
}

static void release_connection(PGconn *postgres)
{
    CHECK_OK(pthread_mutex_lock(&pool_mutex));
    CHECK(idle_count < MAX_CONNECTION_COUNT);
    idle_connections[idle_count++] = postgres;
    CHECK_OK(pthread_mutex_unlock(&pool_mutex));
    CHECK_OK(sem_post(&connection_permits));
}

/* Passes the client's index as $1. Appends the first result, which is a value or an error. */
static void run_query(client *self, PGconn *postgres, const char *query)
{
    char index[16];
    snprintf(index, sizeof index, "%d", self->index);
    CHECK(PQsendQueryParams(postgres, query, 1, nullptr, (const char *[]){index}, nullptr, nullptr,
                            0));
    PGresult *result = PQgetResult(postgres);
    if (PQresultStatus(result) == PGRES_TUPLES_OK)
        append_result(self, "value %s; ", PQgetvalue(result, 0, 0));
    else
        append_result(self, "error %s: %s; ", PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "",
                      PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: "");
    for (; result; result = PQgetResult(postgres))
        PQclear(result);
}

/* Runs `query`, and then a valid one if the connection is still open. */
static void run_session(client *self, const char *query)
{
    PGconn *postgres = acquire_connection();
    run_query(self, postgres, query);
    if (PQstatus(postgres) == CONNECTION_OK) {
        run_query(self, postgres, "SELECT 'index ' || $1");
        release_connection(postgres);
    } else {
        append_result(self, "disconnected");
        close_connection(postgres);
    }
}

static void select_value(client *self)
{
    run_session(self, "SELECT $1::int * 7");
}

static void cause_sql_error(client *self)
{
    run_session(self, "SELECT ('client' || $1)::int");
}

static void terminate_backend(client *self)
{
    run_session(self, "SELECT $1::int, pg_terminate_backend(pg_backend_pid()), pg_sleep(3600)");
}

static void use_wrong_password(client *self)
{
    CHECK_OK(sem_wait(&connection_permits));
    PGconn *postgres = PQconnectdb("password=wrong");
    CHECK_EQ(PQstatus(postgres), CONNECTION_BAD);
    append_result(self, "%s", PQerrorMessage(postgres));
    close_connection(postgres);
}

/* Returns the number of rows. */
static int execute_query(PGconn *postgres, const char *query)
{
    PGresult *result = PQexec(postgres, query);
    CHECK_EQ(PQresultStatus(result), PGRES_TUPLES_OK);
    int row_count = PQntuples(result);
    PQclear(result);
    return row_count;
}

static void *acquire_advisory_lock(void *)
{
    PGconn *postgres = acquire_connection();
    execute_query(postgres, "SELECT pg_advisory_xact_lock(1)");
    release_connection(postgres);
    return nullptr;
}

/* The lock is released only once every waiter is in PQexec, so PQexec must park. */
static void check_concurrent_queries(void)
{
    constexpr int WAITER_COUNT = MAX_CONNECTION_COUNT - 1;
    weft_fiber *waiters[WAITER_COUNT];
    PGconn *postgres = acquire_connection();
    execute_query(postgres, "SELECT pg_advisory_lock(1)");
    for (int i = 0; i < WAITER_COUNT; i++)
        waiters[i] = spawn(acquire_advisory_lock, nullptr);
    while (execute_query(postgres, "SELECT FROM pg_locks WHERE NOT granted") < WAITER_COUNT)
        CHECK_OK(weft_sleep(5 * WEFT_MS));
    execute_query(postgres, "SELECT pg_advisory_unlock(1)");
    release_connection(postgres);
    for (int i = 0; i < WAITER_COUNT; i++)
        join(waiters[i]);
}

static void check_scope_timeout(void)
{
    PGconn *postgres = acquire_connection();
    int status;
    WEFT_WITH_TIMEOUT (50 * WEFT_MS, &status) {
        PGresult *result = PQexec(postgres, "SELECT pg_sleep(3600)");
        CHECK_EQ(PQresultStatus(result), PGRES_FATAL_ERROR);
        PQclear(result);
    }
    CHECK_EQ(status, -ETIMEDOUT);
    close_connection(postgres); /* its backend is still running the query */
}

static void run_fiber_checks(void)
{
    check_concurrent_queries();
    check_scope_timeout();
}

static void set_up(void)
{
    CHECK_OK(sem_init(&connection_permits, 0, MAX_CONNECTION_COUNT));
}

static void tear_down(void)
{
    while (idle_count > 0)
        PQfinish(idle_connections[--idle_count]);
}

const workload client_workload = {
    .scenarios =
        {
            {600, select_value, "value *; value index *; "},
            {200, cause_sql_error, "error 22P02: *\"client*\"; value index *; "},
            {100, use_wrong_password, "*password authentication failed*"},
            {100, terminate_backend, "error 57P01: *; disconnected"},
        },
    .set_up = set_up,
    .tear_down = tear_down,
    .run_fiber_checks = run_fiber_checks,
};
