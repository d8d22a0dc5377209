/* The trace that whole_program.py adds to the C which cobc makes of a program. It only reads the program's storage. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* As in whole_program.py. */
enum { STORAGE, ENTER, END, RETURN, STOP, GOBACK, DISPLAY, SEND, READING, FILE_DONE, ASK, RECEIVE, ANSWERED, OUTSIDE };
enum { MAX_EVENTS = 30000, MAX_BYTES = 32 << 20 };

/* A record whose address can change is found through `base`. */
typedef struct { unsigned char **base; size_t offset, size; } trace_record;
typedef struct { unsigned char *address, *bytes; } trace_copy;
typedef struct { uint32_t program, call, count; trace_record *records; trace_copy *copies; } trace_context;

extern FILE *trace_stream;
extern uint32_t trace_calls, trace_events;
#ifdef TRACE_MAIN
FILE *trace_stream;
uint32_t trace_calls, trace_events;
#endif

static void trace_put(trace_context *it, int kind, int number, int depth, const char *name, const void *at, size_t size) {
    uint32_t head[] = { kind, it->program, it->call, number, depth, strlen(name), size };
    uint64_t address = (uintptr_t)at;
    if (!trace_stream && !(trace_stream = fopen("whole.trace", "wb"))) _Exit(1);
    fwrite(head, sizeof head, 1, trace_stream), fwrite(&address, 8, 1, trace_stream);
    fputs(name, trace_stream), fwrite(at, 1, size, trace_stream);
    if (kind == STORAGE) return;
    fflush(trace_stream);
    if (++trace_events > MAX_EVENTS || ftell(trace_stream) > MAX_BYTES) _Exit(0);
}

/* Writes each record that has changed or moved since it was last written. */
static void trace_storage(trace_context *it) {
    for (uint32_t n = 0; n < it->count; n++) {
        trace_record *record = it->records + n;
        trace_copy *copy = it->copies + n;
        unsigned char *address = !record->base ? (unsigned char *)record->offset : *record->base ? *record->base + record->offset : NULL;
        if (address == copy->address && (!address || !memcmp(address, copy->bytes, record->size))) continue;
        if (!copy->bytes && !(copy->bytes = malloc(record->size))) _Exit(1);
        if ((copy->address = address)) memcpy(copy->bytes, address, record->size);
        trace_put(it, STORAGE, n, 0, "", address, address ? record->size : 0);
    }
}

static void trace_point(trace_context *it, int kind, int number, int depth) {
    trace_storage(it), trace_put(it, kind, number, depth, "", "", 0);
}

static void trace_field(trace_context *it, int kind, const char *name, cob_field *field) {
    if (field && field->data) trace_put(it, kind, 0, 0, name, field->data, field->size);
}

static void trace_file(trace_context *it, const char *verb, cob_file *file, int is_next) {
    char name[100];
    snprintf(name, sizeof name, "%s %s", verb, file->select_name);
    trace_storage(it), trace_put(it, FILE_DONE, is_next, 0, name, file->file_status, 2);
}

static void trace_send(trace_context *it, cob_file *file, cob_field *record) {
    size_t size = file->variable_record ? cob_get_int(file->variable_record) : record->size;
    trace_put(it, SEND, 0, 0, "", record->data, size < record->size ? size : record->size);
}

static struct { FILE *out, *err; char *bytes; size_t size; } trace_shown;

static void trace_capture(void) {
    trace_shown.out = stdout, trace_shown.err = stderr;
    stdout = stderr = open_memstream(&trace_shown.bytes, &trace_shown.size);
}

static void trace_display(trace_context *it) {
    fclose(stdout);
    stdout = trace_shown.out, stderr = trace_shown.err;
    trace_put(it, DISPLAY, 0, 0, "", trace_shown.bytes, trace_shown.size);
    free(trace_shown.bytes);
}

#define TRACE(kind, number) trace_point(&trace, kind, number, frame_ptr - frame_stack)
#define TRACE_FILE(verb, file, call) (call, trace_file(&trace, verb, file, 0))

#define cob_display(...) (trace_capture(), cob_display(__VA_ARGS__), trace_display(&trace))
#define cob_open(f, ...) TRACE_FILE("OPEN", f, cob_open(f, __VA_ARGS__))
#define cob_close(f, ...) TRACE_FILE("CLOSE", f, cob_close(f, __VA_ARGS__))
#define cob_read(f, ...) (TRACE(READING, 0), cob_read(f, __VA_ARGS__), trace_file(&trace, "READ", f, 0))
#define cob_read_next(f, ...) (TRACE(READING, 0), cob_read_next(f, __VA_ARGS__), trace_file(&trace, "READ", f, 1))
#define cob_start(f, ...) TRACE_FILE("START", f, cob_start(f, __VA_ARGS__))
#define cob_delete(f, ...) TRACE_FILE("DELETE", f, cob_delete(f, __VA_ARGS__))
#define cob_file_return(f) TRACE_FILE("RETURN", f, cob_file_return(f))
#define cob_file_release(f) TRACE_FILE("RELEASE", f, (trace_send(&trace, f, (f)->record), cob_file_release(f)))
#define cob_write(f, r, ...) TRACE_FILE("WRITE", f, (trace_send(&trace, f, r), cob_write(f, r, __VA_ARGS__)))
#define cob_rewrite(f, r, ...) TRACE_FILE("REWRITE", f, (trace_send(&trace, f, r), cob_rewrite(f, r, __VA_ARGS__)))
