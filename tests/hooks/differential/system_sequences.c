/* Sequences that poll, use pipes and files, wait for children, sleep and resolve names. */
#include "sequences.h"

#include <netdb.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>

void test_readiness(void)
{
    open_unix_pair(SOCK_STREAM);
    struct pollfd fds[] = {{local_fd, POLLIN, 0}, {-1, POLLIN, 0}, {local_fd, POLLPRI, 0}};
    PRINT_CALL(poll(fds, 1, 0));
    PRINT_CALL(poll(fds, 1, 10));
    PRINT_CALL(poll(nullptr, 0, 5));
    for (nfds_t count = 1; count <= 3; count += 2) {
        WITH_PEER("a", PRINT_CALL(poll(fds, count, -1)));
        printf("%d %d %d\n", fds[0].revents, fds[1].revents, fds[2].revents);
        REQUIRE(read(local_fd, buffer, 1));
    }
    PRINT_CALL(ppoll(fds, 3, &(struct timespec){0, -1}, nullptr));
    PRINT_CALL(poll(&(struct pollfd){999, POLLIN, 0}, 1, -1));

    fd_set set;
    FD_ZERO(&set);
    FD_SET(local_fd, &set);
    struct timeval timeout = {0, 10000};
    PRINT_CALL(select(local_fd + 1, &set, nullptr, nullptr, &timeout));
    printf("%d %ld\n", FD_ISSET(local_fd, &set), (long)timeout.tv_usec);
    FD_SET(local_fd, &set);
    FD_SET(peer_fd, &set);
    WITH_PEER("b", PRINT_CALL(select(FD_SETSIZE, &set, nullptr, nullptr, nullptr)));
    printf("%d %d\n", FD_ISSET(local_fd, &set), FD_ISSET(peer_fd, &set));
    REQUIRE(read(local_fd, buffer, 1));

    int epoll_fd = epoll_create1(0);
    struct epoll_event event = {EPOLLIN | EPOLLET, {.u64 = 7}};
    REQUIRE(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, local_fd, &event));
    WITH_PEER("c", PRINT_CALL(epoll_wait(epoll_fd, &event, 1, -1)));
    PRINT_CALL(event.data.u64);
    PRINT_CALL(epoll_wait(epoll_fd, &event, 1, 10));
    PRINT_CALL(epoll_wait(local_fd, &event, 1, 10));
    close(epoll_fd), close(peer_fd);
    FD_ZERO(&set);
    FD_SET(local_fd, &set);
    PRINT_CALL(
        pselect(local_fd + 1, nullptr, nullptr, &set, &(struct timespec){0, 10000000}, nullptr));
    close(local_fd);

    sigset_t empty_mask, usr1_mask;
    sigemptyset(&empty_mask), sigemptyset(&usr1_mask), sigaddset(&usr1_mask, SIGUSR1);
    install_counting_handler(SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &usr1_mask, nullptr);
    raise(SIGUSR1);
    PRINT_CALL(ppoll(nullptr, 0, nullptr, &empty_mask));
    PRINT_CALL(signal_count);
}

/* `time` is in tenths of a second. */
static void set_raw_mode(int fd, cc_t min_size, cc_t time)
{
    struct termios settings;
    REQUIRE(tcgetattr(fd, &settings));
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = min_size;
    settings.c_cc[VTIME] = time;
    REQUIRE(tcsetattr(fd, TCSANOW, &settings));
}

static void test_terminals(void)
{
    int master = peer_fd = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(unlockpt(master));
    int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
    WITH_PEER("ab\n", PRINT_CALL(read(slave, buffer, 9)));
    PRINT_CALL(read(master, buffer, 1)); /* the echo */
    for (char byte = 0; byte != '\n';)
        REQUIRE(read(master, &byte, 1));

    set_raw_mode(slave, 0, 0);
    PRINT_CALL(read(slave, buffer, 9));
    REQUIRE(write(master, "cd", 2));
    PRINT_CALL(read(slave, buffer, 9));
    peer_fd = slave; /* the master does not follow VMIN */
    WITH_PEER("e", PRINT_CALL(read(master, buffer, 9)));
    peer_fd = master;

    set_raw_mode(slave, 0, 1);
    PRINT_CALL(read(slave, buffer, 9));
    set_raw_mode(slave, 0, 255);
    WITH_PEER("f", PRINT_CALL(read(slave, buffer, 9)));

    for (int time = 0; time <= 255; time += 255) {
        set_raw_mode(slave, 3, (cc_t)time);
        WITH_PEER("ghi",
                  PRINT_CALL(readv(slave, (struct iovec[]){{buffer, 1}, {buffer + 1, 8}}, 2)));
        printf("%.3s\n", buffer);
        WITH_PEER("jk", PRINT_CALL(read(slave, buffer, 2)));
        REQUIRE(write(master, "lmnop", 5));
        PRINT_CALL(read(slave, buffer, 9));
    }
    set_raw_mode(slave, 3, 1);
    WITH_PEER("q", PRINT_CALL(read(slave, buffer, 9)));
    close(master);
    PRINT_CALL(read(slave, buffer, 9));
    close(slave);
}

/* Each kind of lock waits until the peer closes the descriptor that holds a conflicting one. */
static void test_file_locks(void)
{
    char path[] = "/tmp/weft-test-XXXXXX";
    REQUIRE(local_fd = mkstemp(path));
    REQUIRE(flock(peer_fd = open(path, O_RDWR), LOCK_EX));
    PRINT_CALL(flock(local_fd, LOCK_SH | LOCK_NB));
    WITH_PEER(".", PRINT_CALL(flock(local_fd, LOCK_SH)));
    PRINT_CALL(flock(local_fd, 0));
    struct flock range = {.l_type = F_WRLCK};
    for (int kind = 0; kind < 3; kind++) {
        close(local_fd);
        REQUIRE(local_fd = open(path, O_RDWR));
        REQUIRE(fcntl(peer_fd = open(path, O_RDWR), F_OFD_SETLK, &range));
        PRINT_CALL(lockf(local_fd, F_TLOCK, 0));
        int command = kind ? F_SETLKW : F_OFD_SETLKW;
        WITH_PEER(".", PRINT_CALL(kind == 2 ? lockf(local_fd, F_LOCK, 0)
                                            : fcntl(local_fd, command, &range)));
    }
    close(local_fd), unlink(path);
    PRINT_CALL(fcntl(local_fd, F_SETLKW, &range));
}

void test_pipes_and_files(void)
{
    char path[] = "/tmp/weft-test-XXXXXX";
    int file = mkstemp(path);
    REQUIRE(file);
    PRINT_CALL(write(file, large_data, sizeof large_data));
    REQUIRE(fsync(file));
    posix_fadvise(file, 4096, 0, POSIX_FADV_DONTNEED);
    static char copy[sizeof large_data + 10];
    PRINT_CALL(pread(file, copy, sizeof copy, 0));
    PRINT_CALL(memcmp(copy, large_data, sizeof large_data));
    PRINT_CALL(read(file, buffer, 1));
    PRINT_CALL(pread64(file, buffer, 1, -1));
    close(file), unlink(path);

    int pair_fds[2];
    REQUIRE(pipe(pair_fds));
    REQUIRE(mkfifo(path, 0600));
    int fifo[] = {open(path, O_RDWR), open(path, O_WRONLY)};
    unlink(path);
    for (const int *pair = pair_fds; pair; pair = pair == pair_fds ? fifo : nullptr) {
        local_fd = pair[0], peer_fd = pair[1];
        WITH_PEER("a", PRINT_CALL(read(local_fd, buffer, 9)));
        PRINT_CALL(read(peer_fd, buffer, 1));
        PRINT_CALL(pread(local_fd, buffer, 1, 0));
        local_fd = pair[1], peer_fd = pair[0];
        WITH_PEER("<", PRINT_CALL(write(local_fd, large_data, sizeof large_data)));
        close(peer_fd);
        PRINT_CALL(write(local_fd, "x", 1));
        close(local_fd);
    }
    local_fd = eventfd(0, 0);
    PRINT_CALL(write(local_fd, &(uint64_t){5}, 8));
    PRINT_CALL(read(local_fd, buffer, 9));
    close(local_fd);

    test_terminals();
    test_file_locks();
}

void test_children_sleeps_and_lookups(void)
{
    open_unix_pair(SOCK_STREAM);
    for (int round = 0; round < 2; round++) {
        pid_t child = fork();
        if (!child) {
            usleep(1000);
            _exit(fcntl(local_fd, F_GETFL) & O_NONBLOCK || read(local_fd, buffer, 1) != 1
                      ? 1
                      : 40 + round);
        }
        int status = 0;
        PRINT_CALL(waitpid(child, &status, WNOHANG));
        WITH_PEER("a", PRINT_CALL(waitpid(round ? -1 : child, &status, 0) == child));
        PRINT_CALL(status);
    }
    PRINT_CALL(wait(nullptr));
    close(local_fd), close(peer_fd);

    PRINT_CALL(nanosleep(&(struct timespec){0, 1000000000}, nullptr));
    PRINT_CALL(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){1, 0}, nullptr));
    PRINT_CALL(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &(struct timespec){0, 1}, nullptr));
    PRINT_CALL(sleep(0));
    struct addrinfo *addresses;
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    printf("%d\n", getaddrinfo("localhost", "80", &hints, &addresses));
    PRINT_CALL(ntohs(((struct sockaddr_in *)addresses->ai_addr)->sin_port));
    freeaddrinfo(addresses);
    printf("%d\n", getaddrinfo("localhost", "no such service", &hints, &addresses));
}
