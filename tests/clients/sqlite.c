/* Clients of private database files, of one shared file, and of one serialized connection. */
#include "driver.h"

#include <sqlite3.h>
#include <unistd.h>

constexpr int INSERTER_COUNT = 300;
constexpr int INCREMENTER_COUNT = 50;
static sqlite3 *shared_connection;
static sqlite3 *locked_connection; /* the main thread holds its mutex and its file's lock */

static void sleep_and_return_argument(sqlite3_context *context, int, sqlite3_value **arguments)
{
    CHECK_OK(usleep(100));
    sqlite3_result_value(context, arguments[0]);
}

static void execute_sql(sqlite3 *database, const char *sql)
{
    if (sqlite3_exec(database, sql, nullptr, nullptr, nullptr) != SQLITE_OK)
        fail(__FILE__, __LINE__, "%s: %s", sql, sqlite3_errmsg(database));
}

static sqlite3 *open_database(const char *path)
{
    constexpr int FLAGS = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_FULLMUTEX;
    sqlite3 *database;
    CHECK_OK(sqlite3_open_v2(path, &database, FLAGS, nullptr));
    CHECK_OK(sqlite3_create_function(database, "sleep_and_return", 1, SQLITE_UTF8, nullptr,
                                     sleep_and_return_argument, nullptr, nullptr));
    return database;
}

/* Binds `parameter` to ?1, if `sql` has it. Returns the first value, or -1 if there is no row. */
static long query_number(sqlite3 *database, const char *sql, long parameter)
{
    sqlite3_stmt *statement;
    CHECK_OK(sqlite3_prepare_v2(database, sql, -1, &statement, nullptr));
    if (sqlite3_bind_parameter_count(statement) > 0)
        CHECK_OK(sqlite3_bind_int64(statement, 1, parameter));
    long value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : -1;
    sqlite3_finalize(statement);
    return value;
}

static void append_status(client *self, sqlite3 *database)
{
    append_result(self, "%s; ", sqlite3_errmsg(database));
}

static void use_private_file(client *self)
{
    char path[32];
    snprintf(path, sizeof path, "private%d.db", self->index);
    sqlite3 *database = open_database(path);
    execute_sql(database, "PRAGMA synchronous = OFF; CREATE TABLE items (value)");
    query_number(database, "INSERT INTO items VALUES (sleep_and_return(?1)), (7)", self->index);
    append_status(self, database);
    CHECK_OK(sqlite3_close(database));
    database = open_database(path);
    CHECK_EQ(query_number(database, "SELECT sum(value) FROM items", 0), self->index + 7);
    CHECK_OK(sqlite3_close(database));
}

/* Each call locks the connection's recursive mutex again. The outer lock keeps other clients from
 * replacing the status and the row id while this one sleeps. */
static void insert_row(client *self, const char *sql)
{
    sqlite3_mutex_enter(sqlite3_db_mutex(shared_connection));
    sqlite3_set_last_insert_rowid(shared_connection, -1);
    query_number(shared_connection, sql, self->index);
    CHECK_OK(usleep(100));
    append_status(self, shared_connection);
    long row_id = sqlite3_last_insert_rowid(shared_connection);
    sqlite3_mutex_leave(sqlite3_db_mutex(shared_connection));
    append_result(self, "row id %s",
                  row_id == self->index ? "is index"
                  : row_id < 0          ? "unset"
                                        : "wrong");
}

static void insert_valid_row(client *self)
{
    insert_row(self, "INSERT INTO items VALUES (?1, sleep_and_return(?1))");
}

static void violate_unique_constraint(client *self)
{
    insert_row(self, "INSERT INTO items VALUES (?1, sleep_and_return(-1))");
}

static void violate_not_null_constraint(client *self)
{
    insert_row(self, "INSERT INTO items VALUES (?1, sleep_and_return(NULL))");
}

static int wait_while_busy(void *, int)
{
    CHECK_OK(usleep(2000));
    return true;
}

/* An update is lost unless the file lock excludes the other connections. */
static void increment_counter(client *self)
{
    sqlite3 *database = open_database("counter.db");
    CHECK_OK(sqlite3_busy_handler(database, wait_while_busy, nullptr));
    execute_sql(database, "PRAGMA synchronous = OFF; BEGIN IMMEDIATE");
    long value = query_number(database, "SELECT sleep_and_return(value) FROM counter", 0);
    query_number(database, "UPDATE counter SET value = ?1", value + 1);
    append_status(self, database);
    execute_sql(database, "COMMIT");
    CHECK_OK(sqlite3_close(database));
}

static int wait_twice_while_busy(void *self, int call_count)
{
    append_result(self, "busy %d; ", call_count);
    return call_count < 2 && wait_while_busy(nullptr, call_count);
}

static void write_locked_file(client *self)
{
    sqlite3 *database = open_database("locked.db");
    CHECK_OK(sqlite3_busy_handler(database, wait_twice_while_busy, self));
    sqlite3_exec(database, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr);
    append_status(self, database);
    CHECK_OK(sqlite3_close(database));
}

static void try_locked_mutex(client *self)
{
    append_result(self, "%s",
                  sqlite3_errstr(sqlite3_mutex_try(sqlite3_db_mutex(locked_connection))));
}

static void set_up(void)
{
    sqlite3 *database = open_database("counter.db");
    execute_sql(database, "PRAGMA synchronous = OFF; CREATE TABLE counter AS SELECT 0 AS value");
    CHECK_OK(sqlite3_close(database));
    shared_connection = open_database("shared.db");
    execute_sql(shared_connection,
                "PRAGMA synchronous = OFF;"
                "CREATE TABLE items (id INTEGER PRIMARY KEY, value UNIQUE NOT NULL);"
                "INSERT INTO items VALUES (-1, -1)");
    locked_connection = open_database("locked.db");
    execute_sql(locked_connection, "BEGIN IMMEDIATE");
    sqlite3_mutex_enter(sqlite3_db_mutex(locked_connection));
}

static void tear_down(void)
{
    sqlite3_mutex_leave(sqlite3_db_mutex(locked_connection));
    CHECK_OK(sqlite3_close(locked_connection));
    CHECK_EQ(query_number(shared_connection, "SELECT count(*) FROM items WHERE id >= 0", 0),
             INSERTER_COUNT);
    execute_sql(shared_connection, "ATTACH 'counter.db' AS counter");
    CHECK_EQ(query_number(shared_connection, "SELECT value FROM counter", 0), INCREMENTER_COUNT);
    CHECK_OK(sqlite3_close(shared_connection));
}

const workload client_workload = {
    .scenarios =
        {
            {300, use_private_file, "not an error; "},
            {INSERTER_COUNT, insert_valid_row, "not an error; row id is index"},
            {100, violate_unique_constraint, "UNIQUE constraint failed: items.value; row id unset"},
            {100, violate_not_null_constraint,
             "NOT NULL constraint failed: items.value; row id unset"},
            {INCREMENTER_COUNT, increment_counter, "not an error; "},
            {100, write_locked_file, "busy 0; busy 1; busy 2; database is locked; "},
            {50, try_locked_mutex, "database is locked"},
        },
    .set_up = set_up,
    .tear_down = tear_down,
};
