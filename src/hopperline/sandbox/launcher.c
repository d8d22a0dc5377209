/* Runs one command in the working directory, confined, and watches it to its end.
 *
 *   launcher SPAWNS REQUIRED MILLISECONDS MEMORY FILE_BYTES FOLDER_BYTES FILES READABLE... -- NAME=VALUE... -- COMMAND...
 *
 * SPAWNS is 0 for a generated program, 1 for a compiler, and 2 for a project's own build and tests.
 *
 * Standard output is all that the command prints, and closing it ends the command. Standard error is the launcher's
 * report, a fact a line: `lacks WHAT`, `failed WHY`, `landlock VERSION` (-1 for none),
 * `stopped WHY`, `status NUMBER`.
 */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TICK_MILLISECONDS = 20, OPEN_FILES = 256, PROJECT = 2, MOST_PROCESSES = 256 };

static int spawns, required, tracing, living, report = 2, listener = -1, ended[2];
static long long milliseconds, memory, file_bytes, folder_bytes, files, bytes_seen, files_seen;
static char **command, **environment;

static void fail(const char *what) {
    dprintf(report, "failed %s: %s\n", what, strerror(errno));
    _exit(1);
}

static void lacks(const char *what) {
    dprintf(report, "lacks %s (%s)\n", what, strerror(errno));
    if (required) _exit(1);
}

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
#include "confine.h"
#else
static int landlock_version;
static void allow_files(char **readable, int count, const char *program) {
    errno = ENOSYS;
    lacks("Landlock and seccomp");
}
static void execute(char **arguments, char **variables) { execve(arguments[0], arguments, variables); }
static const char *attempted(void) { return NULL; }
static int serve_calls(pid_t first) {
    siginfo_t seen = {0};
    return !waitid(P_PID, first, &seen, WEXITED | WNOHANG | WNOWAIT) && seen.si_pid && seen.si_code != CLD_STOPPED;
}
#define __WALL 0
static pid_t start(int (*child)(void *)) {
    pid_t pid = fork();
    if (pid == 0) child(NULL);
    if (pid > 0) setpgid(pid, pid);
    return pid;
}
#endif

static void limit(int kind, rlim_t most) {
    struct rlimit now;
    if (getrlimit(kind, &now)) fail("getrlimit");
    now.rlim_cur = now.rlim_max = most < now.rlim_max ? most : now.rlim_max;
    /* macOS refuses a limit on the address space. */
    if (setrlimit(kind, &now) && kind != RLIMIT_AS) fail("setrlimit");
}

static int become_command(void *unused) {
    if (setpgid(0, 0)) fail("setpgid");
    limit(RLIMIT_AS, memory);
    limit(RLIMIT_FSIZE, file_bytes);
    limit(RLIMIT_CPU, milliseconds / 1000 + 2); /* the clock comes first, unless the launcher is gone */
    limit(RLIMIT_NOFILE, OPEN_FILES);
    limit(RLIMIT_CORE, 0);
    execute(command, environment);
    fail(command[0]);
    return 1;
}

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

static int count_file(const char *path, const struct stat *file, int kind, struct FTW *place) {
    if (kind != FTW_NS) bytes_seen += file->st_blocks * 512LL;
    return ++files_seen > files || bytes_seen > folder_bytes;
}

static void on_child(int number) {
    int kept = errno;
    if (write(ended[1], "", 1) < 0 && errno != EAGAIN) _exit(1);
    errno = kept;
}

static int has_ended(pid_t pid) {
    char notices[4096];
    if (read(ended[0], notices, sizeof notices) < 0) fail("read");
    return serve_calls(pid);
}

/* Returns why the command must be stopped, or NULL once it has ended by itself. */
static const char *watch(pid_t pid) {
    struct pollfd events[] = {{ended[0], POLLIN, 0}, {listener, POLLIN, 0}, {1, 0, 0}};
    for (long long left, looked, look = now() + TICK_MILLISECONDS, deadline = now() + milliseconds;;) {
        left = deadline - now();
        int ready = poll(events, 3, left < 0 ? 0 : left < TICK_MILLISECONDS ? left : TICK_MILLISECONDS);
        if (ready < 0 && errno == EINTR) continue;
        if (ready < 0) fail("poll");
        if (events[0].revents && has_ended(pid)) return NULL;
        if (events[2].revents) return "output";
        const char *call = events[1].revents & POLLIN ? attempted() : NULL;
        if (call) return call;
        if (events[1].revents & POLLHUP) events[1].fd = -1;
        if (now() >= deadline) return "time";
        if (living > MOST_PROCESSES) return "processes";
        if ((looked = now()) < look) continue;
        bytes_seen = files_seen = 0;
        if (nftw(".", count_file, 16, FTW_PHYS) > 0) return files_seen > files ? "files" : "disk";
        look = now() + TICK_MILLISECONDS + (spawns == PROJECT ? 4 * (now() - looked) : 0);
    }
}

/* What `Sandbox.check` runs as a program. It prints each thing that it should not have been able to do. */
static int probe(const char *outside) {
    if (open("own", O_WRONLY | O_CREAT, 0600) < 0) return 1;
    if (open(outside, O_RDONLY) >= 0) dprintf(1, "read a file outside its folder\n");
    if (open(outside, O_WRONLY) >= 0) dprintf(1, "write a file outside its folder\n");
    if (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) dprintf(1, "open a socket\n");
    return 0;
}

static char **after_dashes(char **arguments) {
    while (strcmp(*arguments, "--")) arguments++;
    *arguments = NULL;
    return arguments + 1;
}

int main(int count, char **arguments) {
    if (count == 3 && !strcmp(arguments[1], "--probe")) return probe(arguments[2]);
    if (count < 11) return 2;
    spawns = atoi(arguments[1]), required = atoi(arguments[2]);
    long long *numbers[] = {&milliseconds, &memory, &file_bytes, &folder_bytes, &files};
    for (int i = 0; i < 5; i++) *numbers[i] = atoll(arguments[3 + i]);
    char **readable = arguments + 8;
    environment = after_dashes(readable);
    command = after_dashes(environment);

    if ((report = fcntl(2, F_DUPFD_CLOEXEC, 3)) < 0 || dup2(1, 2) < 0 || pipe(ended)) fail("opening a pipe");
    for (int i = 0; i < 2; i++) fcntl(ended[i], F_SETFD, FD_CLOEXEC);
    fcntl(ended[1], F_SETFL, O_NONBLOCK);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child, .sa_flags = SA_RESTART}, NULL);
    allow_files(readable, environment - 1 - readable, command[0]);

    pid_t pid = start(become_command);
    if (pid < 0) fail("starting a process");
    const char *stopped = watch(pid);
    /* Before the wait, while the group's number cannot be another's. No member is able to leave the group. */
    kill(-pid, SIGKILL);
    int status;
    for (pid_t gone = 0; gone != pid || WIFSTOPPED(status);) /* a traced command's threads must be waited for first */
        if ((gone = waitpid(-1, &status, __WALL)) < 0) fail("waitpid");
    dprintf(report, "landlock %d\nstopped %s\nstatus %d\n", landlock_version, stopped ? stopped : "",
            WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    return 0;
}
