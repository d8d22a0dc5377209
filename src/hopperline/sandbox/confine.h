/* What the kernel enforces on a command: Landlock for its files, and seccomp for its system calls. */

#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define N(name) __NR_##name

/* Landlock's numbers are spelled out, since a system's headers are often older than its kernel. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446 };
enum {
    EXECUTE = 1, WRITE_FILE = 2, READ_FILE = 4, READ_DIR = 8, REMOVE_DIR = 16, REMOVE_FILE = 32, MAKE_DIR = 128,
    MAKE_FILE = 256, REFER = 1 << 13, TRUNCATE = 1 << 14
};

#include "tracer.h"

static int landlock_version, ruleset = -1;
static uint64_t handled;

static void begin_rules(void) {
    landlock_version = syscall(CREATE_RULESET, NULL, 0, 1);
    if ((tracing = landlock_version < 1)) return;
    handled = (REFER - 1) | (landlock_version >= 2 ? REFER : 0) | (landlock_version >= 3 ? TRUNCATE : 0);
    if ((ruleset = syscall(CREATE_RULESET, &handled, sizeof handled, 0)) < 0) fail("landlock_create_ruleset");
}

static void grant(const char *path, uint64_t access) {
    if (tracing) return remember_rule(path, access);
    struct __attribute__((packed)) { uint64_t access; int32_t fd; } rule = {access & handled, -1};
    if ((rule.fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 && errno == ENOTDIR) {
        rule.fd = open(path, O_PATH | O_CLOEXEC);
        rule.access &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;
    }
    if (rule.fd < 0 || syscall(ADD_RULE, ruleset, 1, &rule, 0)) fail(path);
    close(rule.fd);
}

/* Nobody may make a link, a pipe or a device: whoever reads the folder afterwards is not confined. */
static void allow_files(char **readable, int count, const char *command) {
    begin_rules();
    for (int i = 0; i < count; i++) grant(readable[i], EXECUTE | READ_FILE | READ_DIR);
    grant(command, EXECUTE | READ_FILE);
    grant("/dev/null", READ_FILE | WRITE_FILE | TRUNCATE);
    grant(".", EXECUTE | READ_FILE | READ_DIR | WRITE_FILE | TRUNCATE | MAKE_FILE | REMOVE_FILE |
                   (spawns ? MAKE_DIR | REMOVE_DIR | REFER : 0));
}

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define X86(...) __VA_ARGS__,
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define X86(...)
#endif

static const int harmless[] = {
    X86(N(stat), N(lstat), N(access), N(readlink), N(unlink), N(rename), N(mkdir), N(rmdir), N(creat), N(dup2),
        N(pipe), N(poll), N(select), N(pause), N(alarm), N(time), N(getpgrp), N(arch_prctl), N(getdents))
    N(read), N(write), N(readv), N(writev), N(pread64), N(pwrite64), N(lseek), N(close), N(fstat), N(newfstatat),
    N(statx), N(statfs), N(fstatfs), N(faccessat), N(readlinkat), N(getdents64), N(getcwd), N(chdir), N(fchdir),
    N(unlinkat), N(renameat), N(mkdirat), N(ftruncate), N(fsync), N(fdatasync), N(dup), N(dup3), N(pipe2), N(ppoll),
    N(pselect6), N(mmap), N(munmap), N(mremap), N(mprotect), N(madvise), N(msync), N(brk), N(futex),
    N(rt_sigaction), N(rt_sigprocmask), N(rt_sigreturn), N(rt_sigsuspend), N(sigaltstack), N(restart_syscall),
    N(clock_gettime), N(clock_getres), N(gettimeofday), N(times), N(nanosleep), N(clock_nanosleep), N(setitimer),
    N(getitimer), N(timer_create), N(timer_settime), N(timer_delete), N(getpid), N(getppid), N(gettid), N(getuid),
    N(geteuid), N(getgid), N(getegid), N(uname), N(sysinfo), N(getrusage), N(getrlimit), N(getrandom),
    N(sched_yield), N(sched_getaffinity), N(set_tid_address), N(set_robust_list), N(wait4), N(waitid), N(exit),
    N(exit_group),
};
static const int processes[] = {X86(N(fork), N(vfork)) N(clone), N(execve), N(execveat)};
static const int sockets[] = {N(socket), N(socketpair)};
static const int signals[] = {N(kill), N(tkill), N(tgkill), N(rt_sigqueueinfo), N(rt_tgsigqueueinfo)};
static const int attributes[] = {
    X86(N(chown), N(lchown), N(utime), N(utimes)) N(fchown), N(fchownat), N(utimensat), N(setxattr), N(truncate),
};

/* What make, shells and the runtimes of other languages also need. */
static const int for_projects[] = {
    X86(N(epoll_wait), N(epoll_create)) N(epoll_create1), N(epoll_ctl), N(epoll_pwait), N(eventfd2), N(umask), N(flock),
    N(getgroups), N(getpgid), N(getresuid), N(getresgid), N(setresuid), N(setresgid), N(sendfile), N(fadvise64),
    N(rt_sigtimedwait), N(rt_sigpending), N(getpriority),
    /* These reach only the other end of a pair, since no socket can be made that is not yet connected. */
    N(sendto), N(recvfrom), N(sendmsg), N(recvmsg), N(shutdown), N(getsockname), N(getsockopt), N(setsockopt),
};
/* They succeed, and do nothing. Ninja gives each job a process group, and the launcher ends only the first group. */
static const int pretended[] = {X86(N(utime), N(utimes)) N(utimensat), N(setpgid), N(setsid)};

#define ALLOW SECCOMP_RET_ALLOW
#define REFUSE(error) (SECCOMP_RET_ERRNO | (error))
#define FORBID SECCOMP_RET_USER_NOTIF

/* A program is stopped at these, under this name. The toolchain gets the last column. */
static const struct { const char *name; const int *calls; size_t count; uint32_t toolchain; } forbidden[] = {
    {"process", processes, COUNT(processes), ALLOW},
    {"socket", sockets, COUNT(sockets), REFUSE(EACCES)}, /* a shell may try the name service's socket */
    {"signal", signals, COUNT(signals), REFUSE(EPERM)},
    {"attributes", modes, COUNT(modes), REFUSE(0)}, /* Landlock cannot keep chmod inside, so ld's does nothing */
    {"attributes", attributes, COUNT(attributes), REFUSE(EPERM)},
};

static struct sock_filter filter[400];
static int traced;
static unsigned short length;
static uint32_t cookie[2];

static void emit(uint16_t code, uint32_t k, uint8_t yes, uint8_t no) {
    filter[length++] = (struct sock_filter){code, yes, no, k};
}
static void load(size_t offset) { emit(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0); }
static void load_argument(int index) { load(offsetof(struct seccomp_data, args) + 8 * index); }
static void equals(uint32_t value, int yes, int no) { emit(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no); }
static void answer(uint32_t action) { emit(BPF_RET | BPF_K, action, 0, 0); }

static void any_of(const int *values, size_t count, uint32_t action) {
    for (size_t i = 0; i < count; i++) equals(values[i], count - 1 - i, i == count - 1);
    answer(action);
}

/* Allows the call if the bits of one argument under `mask` have one of these values. */
static void only_with(int call, int argument, uint32_t mask, const int *values, size_t count, int error) {
    equals(call, 0, count + 4);
    load_argument(argument);
    emit(BPF_ALU | BPF_AND | BPF_K, mask, 0, 0);
    any_of(values, count, ALLOW);
    answer(REFUSE(error));
}

/* abort() signals its own process. SIGKILL is kept back, so that it always means the machine ended the command. */
static void only_itself(int call, int signal_argument) {
    equals(call, 0, 6);
    load_argument(0);
    equals(getpid(), 0, 3);
    load_argument(signal_argument);
    equals(SIGKILL, 1, 0);
    answer(ALLOW);
    load(offsetof(struct seccomp_data, nr));
}

static void write_filter(uint32_t forbid) {
    /* Before Linux 6.2, Landlock lets a file that is opened only for reading be truncated. */
    static const int openings[] = {O_RDONLY, O_WRONLY, O_RDWR, O_WRONLY | O_TRUNC, O_RDWR | O_TRUNC};
    /* Not F_SETOWN, which aims signals at another process. */
    static const int controls[] = {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK,
                                   F_SETLKW};
    /* Not a pair for datagrams, which can be sent to any address. */
    static const int connected[] = {SOCK_STREAM, SOCK_SEQPACKET};
    static const int on_descriptors[] = {FIONBIO, FIOCLEX, FIONCLEX, FIONREAD};
    static const int itself[] = {0}, ioctls[] = {N(ioctl)};

    length = 0;
    load(offsetof(struct seccomp_data, arch));
    equals(ARCHITECTURE, 1, 0);
    answer(SECCOMP_RET_KILL_PROCESS);
    load(offsetof(struct seccomp_data, nr));
    /* The kernel tries a new filter on every call's number, to remember the answers, and gives up at a shift. That
     * trial costs a short program far more than it saves. */
    emit(BPF_ALU | BPF_RSH | BPF_K, 0, 0, 0);
    for (size_t i = 0; tracing && i < COUNT(with_paths); i++)
        if (with_paths[i].access != EXECUTE) any_of(&with_paths[i].call, 1, SECCOMP_RET_TRACE);
    any_of(harmless, COUNT(harmless), ALLOW);
    only_with(N(openat), 2, O_ACCMODE | O_TRUNC, openings, COUNT(openings), EPERM);
#ifdef __x86_64__
    only_with(N(open), 1, O_ACCMODE | O_TRUNC, openings, COUNT(openings), EPERM);
#endif
    only_with(N(fcntl), 1, ~0u, controls, COUNT(controls), EPERM);
    only_with(N(prlimit64), 0, ~0u, itself, 1, EPERM);
    if (spawns == PROJECT) only_with(N(ioctl), 1, ~0u, on_descriptors, COUNT(on_descriptors), ENOTTY);
    any_of(ioctls, 1, REFUSE(ENOTTY));
    only_itself(N(kill), 1);
    only_itself(N(tgkill), 2);
    /* The launcher's own execve carries a random number in two arguments that the call does not use. */
    equals(N(execve), 0, 6);
    load_argument(3);
    equals(cookie[0], 0, 3);
    load_argument(4);
    equals(cookie[1], 0, 1);
    answer(ALLOW);
    load(offsetof(struct seccomp_data, nr));
    for (size_t i = 0; tracing && spawns && i < COUNT(with_paths); i++)
        if (with_paths[i].access == EXECUTE) any_of(&with_paths[i].call, 1, SECCOMP_RET_TRACE);
    if (spawns == PROJECT) {
        any_of(for_projects, COUNT(for_projects), ALLOW);
        any_of(pretended, COUNT(pretended), REFUSE(0));
        only_with(N(socketpair), 1, ~(SOCK_CLOEXEC | SOCK_NONBLOCK), connected, COUNT(connected), EPERM);
        only_with(N(clone), 0, CLONE_UNTRACED, itself, 1, EPERM);
        if (traced) any_of(modes, COUNT(modes), SECCOMP_RET_TRACE);
    }
    for (size_t i = 0; i < COUNT(forbidden); i++)
        any_of(forbidden[i].calls, forbidden[i].count, spawns ? forbidden[i].toolchain : forbid);
    answer(REFUSE(ENOSYS)); /* a newer libc then falls back on an older call */
}

static int install_filter(uint32_t forbid, unsigned flags) {
    write_filter(forbid);
    return syscall(N(seccomp), SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){length, filter});
}

/* Root keeps only its way past file modes, which the rules overrule. It could otherwise raise its limits. */
static void drop_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[2], kept[2] = {{0}};
    if (syscall(N(capget), &header, held)) fail("capget");
    kept[0].effective = kept[0].permitted = held[0].permitted & 1 << CAP_DAC_OVERRIDE;
    if (syscall(N(capset), &header, kept)) fail("capset");
}

static void execute(char **command, char **environment) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) fail("prctl");
    if (syscall(N(getrandom), cookie, sizeof cookie, 0) < 0) fail("getrandom");
    drop_capabilities();
    if (ruleset >= 0 && syscall(RESTRICT_SELF, ruleset, 0)) fail("landlock_restrict_self");
    traced = (tracing || spawns == PROJECT) && !ptrace(PTRACE_TRACEME, 0, 0, 0);
    if (!traced && tracing) tracing = 0, lacks("Landlock or ptrace");
    else if (!traced && spawns == PROJECT) lacks("ptrace, which a project's tests need");
    if (!spawns) listener = install_filter(FORBID, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    /* A process has one listener at most, and some containers take it. The call then kills, and goes unnamed. */
    if (listener < 0 && install_filter(SECCOMP_RET_KILL_PROCESS, 0)) lacks("seccomp");
    syscall(N(execve), command[0], command, environment, (long)cookie[0], (long)cookie[1]);
}

/* The name of the forbidden call at which the program waits, or NULL if it has died since. */
static const char *attempted(void) {
    struct seccomp_notif notice = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice)) return NULL;
    for (size_t i = 0; i < COUNT(forbidden); i++)
        for (size_t j = 0; j < forbidden[i].count; j++)
            if (forbidden[i].calls[j] == notice.data.nr) return forbidden[i].name;
    return "call";
}

/* As vfork, but the open files are shared too until execve, which is how the listener reaches the launcher. */
static pid_t start(int (*child)(void *)) {
    static char stack[1 << 16] __attribute__((aligned(16)));
    return clone(child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, NULL);
}
