/* Each client runs a script in its own Lua state. */
#include "driver.h"

#include <lauxlib.h>
#include <lualib.h>
#include <unistd.h>

/* As in many programs that embed Lua, C functions find their request in a thread-local. */
static thread_local client *current_client;

static int sleep_and_get_index(lua_State *lua)
{
    CHECK_OK(usleep(1000));
    lua_pushinteger(lua, current_client->index);
    return 1;
}

static int sleep_and_raise_error(lua_State *lua)
{
    sleep_and_get_index(lua);
    return luaL_error(lua, "C error in client %d", current_client->index);
}

/* Every script calls this once, so that all states are suspended at the same time. */
static int wait_for_all_scripts(lua_State *)
{
    wait_for_all_clients();
    return 0;
}

/* Appends the script's value or error, with the client's index replaced by INDEX. */
static void run_script(client *self, const char *script)
{
    current_client = self;
    lua_State *lua = luaL_newstate();
    CHECK(lua);
    luaL_openlibs(lua);
    lua_register(lua, "sleep_and_get_index", sleep_and_get_index);
    lua_register(lua, "sleep_and_raise_error", sleep_and_raise_error);
    lua_register(lua, "wait_for_all_scripts", wait_for_all_scripts);
    CHECK_OK(luaL_loadbuffer(lua, script, strlen(script), "=script"));
    int status = lua_pcall(lua, 0, 1, 0);
    char own_name[32];
    snprintf(own_name, sizeof own_name, "client %d", self->index);
    append_result(self, "%s: %s", status == LUA_OK ? "value" : "error",
                  luaL_gsub(lua, luaL_tolstring(lua, -1, nullptr), own_name, "client INDEX"));
    lua_close(lua);
}

static void call_sleeping_function(client *self)
{
    run_script(self, "local values = {3, 1, 2}\n"
                     "wait_for_all_scripts()\n"
                     "table.sort(values, function(a, b) sleep_and_get_index() return a < b end)\n"
                     "return table.concat(values) .. ' in client ' .. sleep_and_get_index()");
}

/* Lua allows 200 nested C calls, and each of these has a large buffer on the C stack. */
static void overflow_c_stack(client *self)
{
    run_script(self,
               "local depth = 0\n"
               "local function recurse()\n"
               "  depth = depth + 1\n"
               "  if depth == 190 then wait_for_all_scripts() end\n"
               "  return (string.gsub('x', '.', recurse))\n"
               "end\n"
               "local _, message = pcall(recurse)\n"
               "return message .. ' at depth ' .. depth .. ' in client ' .. sleep_and_get_index()");
}

static void raise_lua_error(client *self)
{
    run_script(self, "local guard <close> = setmetatable({}, {__close = wait_for_all_scripts})\n"
                     "error('Lua error in client ' .. sleep_and_get_index())");
}

static void catch_c_error(client *self)
{
    run_script(self, "return select(2, xpcall(sleep_and_raise_error, function(message)\n"
                     "  wait_for_all_scripts()\n"
                     "  return 'caught ' .. message\n"
                     "end))");
}

static void resume_coroutine(client *self)
{
    run_script(self, "local resume = coroutine.wrap(function()\n"
                     "  coroutine.yield('client ' .. sleep_and_get_index())\n"
                     "  wait_for_all_scripts()\n"
                     "  sleep_and_raise_error()\n"
                     "end)\n"
                     "return resume() .. ', then ' .. select(2, pcall(resume))");
}

static void use_files(client *self)
{
    run_script(self, "local name = 'client ' .. sleep_and_get_index()\n"
                     "local _, message = io.open(name)\n"
                     "local file <close> = assert(io.open(name, 'w+'))\n"
                     "file:write(name)\n"
                     "wait_for_all_scripts()\n"
                     "file:seek('set')\n"
                     "return message .. ', then read ' .. file:read('l')");
}

const workload client_workload = {
    .scenarios =
        {
            {300, call_sleeping_function, "value: 123 in client INDEX"},
            {200, overflow_c_stack, "value: *C stack overflow at depth 19? in client INDEX"},
            {100, raise_lua_error, "error: script:2: Lua error in client INDEX"},
            {100, catch_c_error, "value: caught C error in client INDEX"},
            {200, resume_coroutine, "value: client INDEX, then *C error in client INDEX"},
            {100, use_files,
             "value: client INDEX: No such file or directory, then read client INDEX"},
        },
};
