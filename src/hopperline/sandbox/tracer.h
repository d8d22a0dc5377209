/* Where the kernel has no Landlock, the launcher keeps the same rules itself. seccomp stops each call that names a file,
 * and the launcher, as the command's tracer, lets it go on or makes it fail. With no tracer, every such call fails.
 *
 * A path cannot change between the check and the call: a program has one thread, and nobody may make a link.
 *
 * A project's command is traced on every kernel, so that its processes are counted as they start.
 */

#include <elf.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/vfs.h>

enum { MOST_LINKS = 40, CALLS_AT_ONCE = 64, NONE = -1 };

static struct rule { char *path; uint64_t access; } *rules;
static size_t rule_count;

/* The places of a call's arguments. An access of 0 is an opening, whose flags follow its path. */
static const struct { int call, folder, path; uint64_t access; } with_paths[] = {
#ifdef __x86_64__
    {N(open), NONE, 0, 0},
    {N(creat), NONE, 0, WRITE_FILE},
    {N(unlink), NONE, 0, REMOVE_FILE},
    {N(rename), NONE, 0, REMOVE_FILE},
    {N(rename), NONE, 1, MAKE_FILE},
    {N(mkdir), NONE, 0, MAKE_DIR},
    {N(rmdir), NONE, 0, REMOVE_DIR},
#endif
    {N(openat), 0, 1, 0},
    {N(unlinkat), 0, 1, REMOVE_FILE},
    {N(renameat), 0, 1, REMOVE_FILE},
    {N(renameat), 2, 3, MAKE_FILE},
    {N(mkdirat), 0, 1, MAKE_DIR},
    {N(execve), NONE, 0, EXECUTE},
    {N(execveat), 0, 1, EXECUTE},
};

static void remember_rule(const char *path, uint64_t access) {
    if (!(rules = realloc(rules, ++rule_count * sizeof *rules))) fail("realloc");
    rules[rule_count - 1] = (struct rule){realpath(path, NULL), access};
    if (!rules[rule_count - 1].path) fail(path);
}

static const int modes[] = {
#ifdef __x86_64__
    N(chmod),
#endif
    N(fchmod), N(fchmodat)};

/* A project runs what it links. Its chmod could name any file, so the launcher marks the folder's own files instead. */
static int make_runnable(const char *path, const struct stat *file, int kind, struct FTW *place) {
    if (kind == FTW_F && !(file->st_mode & S_IXUSR)) chmod(path, 0700);
    return 0;
}

static int read_text(pid_t pid, uintptr_t address, char *text) {
    for (size_t length = 0; length < PATH_MAX;) {
        size_t skipped = (address + length) % sizeof(long); /* so that no read crosses into a page that is absent */
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, pid, address + length - skipped, 0);
        if (errno) return 0;
        for (size_t i = skipped; i < sizeof word && length < PATH_MAX; i++)
            if (!(text[length++] = ((char *)&word)[i])) return 1;
    }
    return 0;
}

/* Adds `rest` to the folder in `path`, as the kernel would. The root is "". realpath would not do: the links in /proc
 * lead elsewhere for the launcher than for the command, so a path through one is refused. */
static int walk(char *path, const char *rest, int follows_last, int *links) {
    if (*rest == '/') *path = 0;
    while (*(rest += strspn(rest, "/"))) {
        size_t size = strcspn(rest, "/"), end = strlen(path);
        const char *name = rest;
        rest += size;
        if (size <= 2 && !strncmp(name, "..", size)) {
            if (size == 2 && end) *strrchr(path, '/') = 0;
            continue;
        }
        if (end + size + 2 > PATH_MAX) return 0;
        sprintf(path + end, "/%.*s", (int)size, name);
        char target[PATH_MAX] = {0};
        if (!follows_last && !rest[strspn(rest, "/")]) break;
        if (readlink(path, target, sizeof target - 1) < 0) {
            if (errno == EINVAL || errno == ENOENT || errno == ENOTDIR) continue;
            return 0;
        }
        path[end] = 0;
        struct statfs holder;
        if (statfs(end ? path : "/", &holder) || holder.f_type == PROC_SUPER_MAGIC) return 0;
        if (++*links > MOST_LINKS || !walk(path, target, 1, links)) return 0;
    }
    return 1;
}

/* 0 if the rules allow it, or else the error. A file that is absent says so, or a search along paths would end. */
static int refusal(pid_t pid, int folder, uintptr_t address, uint64_t access) {
    char given[PATH_MAX], link[64], path[PATH_MAX] = {0};
    int links = 0, changes_entry = access & (MAKE_FILE | REMOVE_FILE | MAKE_DIR | REMOVE_DIR);
    if (!read_text(pid, address, given)) return EFAULT;
    snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/%d/cwd" : "/proc/%d/fd/%d", pid, folder);
    if (*given != '/' && (readlink(link, path, sizeof path - 1) < 0 || *path != '/')) return EACCES;
    if (!strcmp(path, "/")) *path = 0;
    if (!walk(path, given, !changes_entry, &links)) return EACCES;
    for (size_t i = 0; i < rule_count; i++) {
        size_t size = strcmp(rules[i].path, "/") ? strlen(rules[i].path) : 0;
        int is_under = !strncmp(path, rules[i].path, size) && (path[size] == '/' || (!path[size] && !changes_entry));
        if (is_under && (rules[i].access & access) == access) return 0;
    }
    struct stat file;
    return (access == READ_FILE || access == EXECUTE) && stat(path, &file) && errno == ENOENT ? ENOENT : EACCES;
}

/* Returns whether the process may go on. */
static int judge_call(pid_t pid) {
    struct user_regs_struct held;
    struct iovec registers = {&held, sizeof held};
    if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers)) return 0;
#ifdef __x86_64__
    unsigned long long call = held.orig_rax, arguments[] = {held.rdi, held.rsi, held.rdx, held.r10};
#else
    unsigned long long call = held.regs[8], *arguments = held.regs;
#endif
    int error = 0, is_done = 0;
    for (size_t i = 0; i < COUNT(modes); i++) is_done |= modes[i] == (int)call;
    if (is_done) nftw(".", make_runnable, 16, FTW_PHYS);
    for (size_t i = 0; i < COUNT(with_paths) && !error; i++) {
        if (with_paths[i].call != (int)call) continue;
        int folder = with_paths[i].folder == NONE ? AT_FDCWD : (int)arguments[with_paths[i].folder];
        uint64_t access = with_paths[i].access;
        if (!access) access = arguments[with_paths[i].path + 1] & (O_ACCMODE | O_TRUNC | O_CREAT) ? WRITE_FILE : READ_FILE;
        error = refusal(pid, folder, arguments[with_paths[i].path], access);
    }
    if (!error && !is_done) return 1;
#ifdef __x86_64__
    held.orig_rax = NONE, held.rax = -error;
#else
    held.regs[0] = -error;
    if (ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){NONE}, sizeof(int)})) return 0;
#endif
    return !ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &registers);
}

static void resume(pid_t pid, int stop) {
    static const long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                                PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    long number = stop & 0xff;
    if (stop == SIGTRAP) ptrace(PTRACE_SETOPTIONS, pid, 0, options); /* the first execve */
    living += stop >> 8 == PTRACE_EVENT_FORK || stop >> 8 == PTRACE_EVENT_VFORK || stop >> 8 == PTRACE_EVENT_CLONE;
    if (stop >> 8 == PTRACE_EVENT_SECCOMP && !judge_call(pid)) kill(pid, SIGKILL);
    else ptrace(PTRACE_CONT, pid, 0, number == SIGTRAP || number == SIGSTOP ? 0 : number);
}

/* Returns whether `first` has ended. It is left to be waited for. */
static int serve_calls(pid_t first) {
    for (int i = 0; i < CALLS_AT_ONCE; i++) {
        siginfo_t seen = {0}, taken = {0};
        if (waitid(P_ALL, 0, &seen, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) || !seen.si_pid) return 0;
        int has_ended = seen.si_code != CLD_TRAPPED && seen.si_code != CLD_STOPPED;
        if (has_ended && seen.si_pid == first) return 1;
        waitid(P_PID, seen.si_pid, &taken, (has_ended ? WEXITED : WSTOPPED) | WNOHANG | __WALL);
        living -= has_ended;
        if (!has_ended && taken.si_pid) resume(taken.si_pid, taken.si_status);
    }
    raise(SIGCHLD); /* for the rest, after a look at the clock */
    return 0;
}
