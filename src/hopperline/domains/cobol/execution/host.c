/* Runs a harness on many inputs in one process. host.py writes the file `jobs` and reads the file `results`.
 *
 * An answer's jobs hold no expected result. Only the miner gives digests, so that a mutant stops where it first fails.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libcob.h>

enum { MAX_TEXT = 1 << 16, MAX_PROBES = 8192, MAX_SNAPSHOTS = 64, MAX_KEYS = 1024, SHOWN = 48 };
enum { MAX_NOTED = 80, NOTED_VISITS = 3, MAX_KEPT = 64 };
enum { DIGEST_ONLY, WITH_FIELDS, WITH_TRACE };
enum { NO_SIGN, ZONED, PACKED };
enum { BROKEN = 99 };

typedef struct { uint32_t record, offset, size; } span;
typedef struct { uint32_t key, turn; span at; } patch_head;
typedef struct { uint32_t record, offset, size, sign; } watch;
typedef struct { char *bytes; size_t size; FILE *stream; } buffer;

static unsigned char *cursor, *patches, **records;
static uint32_t record_count, *record_sizes, watch_count, detail, variant, ticks, max_ticks, snapshots, key_count;
static watch *watched;
static struct { uint32_t key, turn; } keys[MAX_KEYS];
static unsigned char visited[MAX_PROBES], noted[MAX_PROBES], *kept[MAX_KEPT];
static char ending[512], output[MAX_TEXT];
static buffer calls, path, fields, notes;
static cob_field kept_fields[MAX_KEPT];
static uint32_t kept_count, clears;
static jmp_buf finish;

static uint32_t number(unsigned char **at) { uint32_t value; memcpy(&value, *at, 4); *at += 4; return value; }
static void put_number(FILE *to, uint32_t value) { fwrite(&value, 4, 1, to); }
static cob_field *argument(int n) { return cob_get_global_ptr()->cob_current_module->cob_procedure_params[n]; }
static int argument_count(void) { return cob_get_global_ptr()->cob_call_params; }

static uint32_t numeral(const cob_field *text) {
    uint32_t value = 0;
    for (size_t at = 0; at < text->size; at++) value = value * 10 + text->data[at] - '0';
    return value;
}

static uint64_t digest(uint64_t state, const unsigned char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size - at < 8 ? size - at : 8);
        state = (state ^ word) * 0x9E3779B97F4A7C15u;
        state ^= state >> 29;
    }
    return state;
}

/* A fault starts with "!". */
static void fault(const char *what) { snprintf(ending, sizeof ending, "!%s", what); longjmp(finish, 1); }

/* Where the linker lets this replace libcob's own, a failed check costs no new process. */
void cob_runtime_error(const char *format, ...) {
    char message[400];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    fault(message);
}

static void snapshot(void) {
    for (uint32_t n = 0; n < watch_count; n++)
        fwrite(records[watched[n].record] + watched[n].offset, 1, watched[n].size, fields.stream);
}

/* Whether a zero comes out negative depends on the verb that made it. Two right answers must not differ by that. */
static void drop_minus_from_zeros(void) {
    for (watch *it = watched; it < watched + watch_count; it++) {
        unsigned char *bytes = records[it->record] + it->offset, *last = bytes + it->size - 1;
        while (it->sign && bytes < last && *bytes == (it->sign == ZONED ? '0' : 0)) bytes++;
        if (it->sign && bytes == last && *last == (it->sign == ZONED ? 'p' : 0x0D)) *last = it->sign == ZONED ? '0' : 0x0C;
    }
}

/* Key 0 is the storage at the start. Any other is what `target` is given on its `turn`. */
static void apply(uint32_t key, uint32_t turn, cob_field *target) {
    unsigned char *at = patches;
    uint32_t size = number(&at);
    for (unsigned char *end = at + size; at < end;) {
        patch_head head;
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        if (head.key == key && head.turn == turn) {
            if (!target) memcpy(records[head.at.record] + head.at.offset, at, head.at.size);
            else if (head.at.offset + head.at.size <= target->size) memcpy(target->data + head.at.offset, at, head.at.size);
        }
        at += head.at.size;
    }
}

void hl_bind(const char *position, unsigned char *record) { records[atoi(position)] = record; }

/* cobc sets neither the tail of a longer REDEFINES nor all of a 01-level table, so the next test would find them used.
 * The harnesses of release 0.1 do not ask for this. */
void hl_clear_afterwards(void) { clears = 1; }

void hl_begin(void) {
    cob_set_int(argument(0), variant);
    apply(0, 0, NULL);
    if (detail) snapshot();
}

/* A field of an answer's own holds what the last test left in it, as it would if the paragraph were performed again. */
void hl_keep(void) {
    cob_field *field = argument(0);
    if (kept_count == MAX_KEPT) return;
    if (kept[kept_count]) memcpy(field->data, kept[kept_count], field->size);
    else if (!(kept[kept_count] = malloc(field->size))) exit(BROKEN);
    kept_fields[kept_count++] = *field;
}

void hl_place(void) {
    cob_field *field = argument(1);
    fprintf(calls.stream, "%ld %zu %d %d %d %d ", (long)(field->data - argument(0)->data), field->size,
            field->attr->type, field->attr->digits, field->attr->scale, field->attr->flags);
    for (size_t at = 0; at < field->size && field->size <= 256; at++) fprintf(calls.stream, "%02x", field->data[at]);
    fputc('\n', calls.stream);
}

void hl_tick(void) {
    if (++ticks > max_ticks) fault("it loops without end");
    if (ftell(stdout) >= MAX_TEXT - 1 || ferror(stdout) || ftell(calls.stream) > MAX_TEXT) fault("it floods its output");
}

void hl_at(void) {
    uint32_t probe = numeral(argument(0)) % MAX_PROBES;
    if (detail == WITH_TRACE ? snapshots++ < MAX_SNAPSHOTS : !visited[probe]++) {
        put_number(path.stream, probe);
        if (detail == WITH_TRACE) { put_number(path.stream, ftell(stdout)); snapshot(); }
    }
    visited[probe] = 1;
}

/* A line of a decision's number and what it compares: N and a number, X for a field that holds none, or T and a text. */
void hl_note(void) {
    static const cob_field_attr plain = { COB_TYPE_NUMERIC_DISPLAY, 27, 9, COB_FLAG_HAVE_SIGN | COB_FLAG_SIGN_SEPARATE | COB_FLAG_SIGN_LEADING };
    uint32_t decision = numeral(argument(0));
    if (noted[decision % MAX_PROBES] == NOTED_VISITS) return;
    noted[decision % MAX_PROBES]++;
    fprintf(notes.stream, "%u", decision);
    for (int n = 1, count = argument_count(); n < count; n++) {
        cob_field *value = argument(n);
        unsigned char digits[28];
        if (!(value->attr->type & COB_TYPE_NUMERIC) || value->attr->type > COB_TYPE_ALPHANUMERIC) {
            fputs(" T", notes.stream);
            for (size_t at = 0; at < value->size && at < MAX_NOTED; at++)
                fputc("0123456789abcdef"[value->data[at] >> 4], notes.stream), fputc("0123456789abcdef"[value->data[at] & 15], notes.stream);
        } else if (cob_is_numeric(value)) {
            cob_move(value, &(cob_field){ sizeof digits, digits, &plain });
            fprintf(notes.stream, " N%.28sE-9", digits);
        } else fputs(" X", notes.stream);
    }
    fputc('\n', notes.stream);
}

static void supply(cob_field *target) {
    uint32_t key = numeral(argument(0)), n = 0;
    while (n < key_count && keys[n].key != key) n++;
    if (n == MAX_KEYS) fault("it asks for too many inputs");
    if (n == key_count) { keys[key_count].key = key; keys[key_count++].turn = 0; }
    apply(key, keys[n].turn, target);
    keys[n].turn += keys[n].turn < TURNS - 1;
}

void hl_in(void) { supply(argument(1)); }

void hl_in_area(void) {
    cob_field area = *argument(1);
    for (uint32_t n = 0; n < record_count; n++)
        if (records[n] == area.data && record_sizes[n] > area.size) area.size = record_sizes[n];
    supply(&area);
}

/* A number by its value and a text without its padding, so that a literal and a field that holds it are alike. */
static void show(cob_field *value) {
    size_t size = value->size, plain = 0;
    if ((value->attr->type & COB_TYPE_NUMERIC) && value->attr->scale == 0 && value->attr->digits < 19) {
        fprintf(calls.stream, "%lld", (long long)cob_get_llint(value));
        return;
    }
    while (size && value->data[size - 1] == ' ') size--;
    while (plain < size && value->data[plain] >= ' ' && value->data[plain] <= '~') plain++;
    fprintf(calls.stream, "'%.*s'", (int)(plain < SHOWN ? plain : SHOWN), value->data);
    if (plain < size || size > SHOWN) fprintf(calls.stream, "..%08x", (uint32_t)digest(size, value->data, size));
}

void hl_out(void) {
    cob_field *label = argument(0);
    int next = 1, count = argument_count();
    for (size_t at = 0; at < label->size; at++) {
        if (label->data[at] == '?' && next < count) show(argument(next++));
        else fputc(label->data[at], calls.stream);
    }
    while (next < count) { fputc(' ', calls.stream); show(argument(next++)); }
    fputc('\n', calls.stream);
}

void hl_end(void) {
    int code = cob_get_int(argument(1)), length = argument(0)->size;
    snprintf(ending, sizeof ending, code ? "%.*s with RETURN-CODE %d" : "%.*s", length, argument(0)->data, code);
    longjmp(finish, 1);
}

static void open_buffer(buffer *it) { if (!(it->stream = open_memstream(&it->bytes, &it->size))) exit(BROKEN); }
static uint32_t length(buffer *it) { fflush(it->stream); return it->size; }

static void put_result(FILE *to, uint32_t number, uint64_t behaviour, uint64_t storage, uint32_t printed) {
    uint32_t sizes[] = { strlen(ending), printed, length(&calls), length(&path), length(&fields), length(&notes) };
    const char *parts[] = { ending, output, calls.bytes, path.bytes, fields.bytes, notes.bytes };
    put_number(to, number);
    fwrite(&behaviour, 8, 1, to), fwrite(&storage, 8, 1, to), fwrite(sizes, sizeof sizes, 1, to);
    for (int n = 0; n < 6; n++) fwrite(parts[n], 1, sizes[n], to);
    if (fflush(to)) exit(BROKEN);
}

/* Writes the result, and returns 1, if this is the job's last input or its behaviour is not the one expected. */
static int run(int (*harness)(void), FILE *results, uint32_t number, int is_last, const unsigned char *expected) {
    ticks = snapshots = key_count = kept_count = 0;
    memset(visited, 0, sizeof visited), memset(noted, 0, sizeof noted);
    rewind(calls.stream), rewind(path.stream), rewind(fields.stream), rewind(notes.stream), rewind(stdout);
    if (!setjmp(finish)) { harness(); fault("it left the harness"); }
    fflush(stdout);
    long printed = ftell(stdout);
    if (ferror(stdout) || printed >= MAX_TEXT - 1) strcpy(ending, "!it floods its output");
    printed = printed < MAX_TEXT ? printed : MAX_TEXT;

    drop_minus_from_zeros();
    uint64_t storage = 0;
    for (uint32_t n = 0; n < record_count; n++) storage = digest(storage, records[n], record_sizes[n]);
    if (detail) snapshot();
    uint32_t called = length(&calls);
    uint64_t behaviour = digest(storage + printed + 1, (unsigned char *)ending, strlen(ending));
    behaviour = digest(digest(behaviour, (unsigned char *)output, printed) + called, (unsigned char *)calls.bytes, called);
    int ends_job = is_last || memcmp(&behaviour, expected, 8);
    if (ends_job) put_result(results, number, behaviour, storage, printed);
    for (uint32_t n = 0; n < kept_count; n++) memcpy(kept[n], kept_fields[n].data, kept_fields[n].size);

    /* What leaving the program and CANCEL would have done, so that the next test finds it new. */
    for (uint32_t n = 0; clears && n < record_count; n++) memset(records[n], 0, record_sizes[n]);
    cob_module *module = cob_get_global_ptr()->cob_current_module;
    if (module) {
        module->module_active = 0;
        cob_module_leave(module);
        ((int (*)(int))module->module_cancel.funcptr)(-1);
    }
    return ends_job;
}

int main(void) {
    FILE *jobs = fopen("jobs", "rb"), *results = fopen("results", "wb");
    if (!jobs || !results || fseek(jobs, 0, SEEK_END)) return BROKEN;
    long size = ftell(jobs);
    rewind(jobs);
    if (!(cursor = malloc(size)) || fread(cursor, 1, size, jobs) != (size_t)size) return BROKEN;
    unsigned char *start = cursor;

    cob_init(0, NULL);
    void *library = dlopen("./harness.so", RTLD_NOW);
    int (*harness)(void) = library ? (int (*)(void))dlsym(library, "HARNESS") : NULL;
    if (!harness) { fputs(dlerror(), stderr); return BROKEN; }

    open_buffer(&calls), open_buffer(&path), open_buffer(&fields), open_buffer(&notes);
    if (!(stdout = fmemopen(output, sizeof output, "w"))) return BROKEN;

    uint32_t input_bytes = number(&cursor);
    cursor += input_bytes;
    record_count = number(&cursor), record_sizes = (uint32_t *)cursor, cursor += 4 * record_count;
    watch_count = number(&cursor), watched = (watch *)cursor, cursor += sizeof(watch) * watch_count;
    records = calloc(record_count + 1, sizeof *records);
    detail = number(&cursor), max_ticks = number(&cursor);
    for (uint32_t left = number(&cursor); left; left--) {
        variant = number(&cursor);
        uint32_t count = number(&cursor);
        unsigned char *test = cursor;
        cursor += 12 * count;
        for (uint32_t n = 0; n < count; n++, test += 8) {
            patches = start + number(&test);
            if (run(harness, results, n, n + 1 == count, test)) break;
        }
    }
    _Exit(0);
}
