/* Each client downloads a file from the directory ../site, through an HTTP or HTTPS server. */
#include "driver.h"
#include "loopback.h"

#include <curl/curl.h>

constexpr int SMALL_FILE_COUNT = 8;
static int closed_port;

/* Fails the transfer if `bytes` differ from the next bytes of `expected_file`. */
static size_t compare_body(char *bytes, size_t, size_t size, void *expected_file)
{
    char expected[CURL_MAX_WRITE_SIZE];
    CHECK(expected_file && size <= sizeof expected);
    return fread(expected, 1, size, expected_file) == size && !memcmp(bytes, expected, size) ? size
                                                                                             : 0;
}

static CURLcode fetch_file(client *self, const char *scheme, int port, const char *name)
{
    char url[64], path[64];
    snprintf(url, sizeof url, "%s://127.0.0.1:%d/%s", scheme, port, name);
    snprintf(path, sizeof path, "../site/%s", name);
    FILE *expected_file = fopen(path, "r");
    CURL *curl = curl_easy_init();
    CHECK(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CAINFO, "../trusted.pem");
    curl_easy_setopt(curl, CURLOPT_CAPATH, (char *)nullptr);
    curl_easy_setopt(curl, CURLOPT_SSL_EC_CURVES, "X25519"); /* the cheapest key exchange */
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, compare_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, expected_file);
    CURLcode code = curl_easy_perform(curl);

    long status, error, verification;
    curl_off_t size;
    CHECK_OK(curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status));
    CHECK_OK(curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &error));
    CHECK_OK(curl_easy_getinfo(curl, CURLINFO_SSL_VERIFYRESULT, &verification));
    CHECK_OK(curl_easy_getinfo(curl, CURLINFO_SIZE_DOWNLOAD_T, &size));
    append_result(self, "code %d, status %ld, %ld bytes, errno %s, verification %ld", code, status,
                  (long)size, strerrorname_np((int)error), verification);
    curl_easy_cleanup(curl);
    if (expected_file)
        fclose(expected_file);
    return code;
}

static void fetch_small_file(client *self)
{
    char name[16];
    snprintf(name, sizeof name, "small%d", self->index % SMALL_FILE_COUNT);
    fetch_file(self, "https", get_port("HTTPS_PORT"), name);
}

static void fetch_large_file(client *self)
{
    fetch_file(self, "https", get_port("HTTPS_PORT"), "large");
}

static void fetch_without_tls(client *self)
{
    fetch_file(self, "http", get_port("HTTP_PORT"), "large");
}

static void fetch_missing_file(client *self)
{
    fetch_file(self, "https", get_port("HTTPS_PORT"), "missing");
}

static void fetch_from_untrusted_server(client *self)
{
    fetch_file(self, "https", get_port("UNTRUSTED_PORT"), "large");
}

static void fetch_from_closed_port(client *self)
{
    fetch_file(self, "https", closed_port, "large");
}

static void *fetch_with_timeout(void *port)
{
    int status;
    WEFT_WITH_TIMEOUT (200 * WEFT_MS, &status)
        CHECK(fetch_file(&(client){}, "http", (int)(long)port, "large") != CURLE_OK);
    return as_pointer(status);
}

/* This server never responds. On one worker it can accept only if curl has parked. */
static void check_scope_timeout(void)
{
    weft_io *listener, *connection;
    weft_address address;
    CHECK_OK(weft_listen(&listener, "tcp", "127.0.0.1:0"));
    CHECK_OK(weft_local_address(listener, &address));
    weft_fiber *fetcher = spawn(fetch_with_timeout, as_pointer(weft_address_port(&address)));
    CHECK_OK(weft_accept(listener, &connection));
    CHECK_EQ(join(fetcher), -ETIMEDOUT);
    weft_close(connection), weft_close(listener);
}

static void set_up(void)
{
    CHECK_OK(curl_global_init(CURL_GLOBAL_DEFAULT));
    /* A socket that is bound but does not listen reserves its port and refuses connections. */
    bind_loopback_socket(&closed_port);
}

const workload client_workload = {
    .scenarios =
        {
            {550, fetch_small_file, "code 0, status 200, 40000 bytes, errno 0, verification 0"},
            {25, fetch_large_file, "code 0, status 200, 1000000 bytes, errno 0, verification 0"},
            {25, fetch_without_tls, "code 0, status 200, 1000000 bytes, errno 0, *"},
            {150, fetch_missing_file, "code 22, status 404, 0 bytes, errno 0, verification 0"},
            {150, fetch_from_untrusted_server, "code 60, status 0, 0 bytes, errno 0, *"},
            {100, fetch_from_closed_port, "code 7, status 0, 0 bytes, errno ECONNREFUSED, *"},
        },
    .set_up = set_up,
    .run_fiber_checks = check_scope_timeout,
};
