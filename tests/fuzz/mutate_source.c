/* Changes to a kernel's source that often leave it valid. Changing bytes seldom gets past the
 * parser, and so is done only some of the time. */
#include "fuzz.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 8192 };

/* Lists of alternatives, in which "$" stands for the text that is replaced. */
static const char TYPES[] = "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 auto f32x2 u32x4 "
                            "i64x3 boolx2 typeof(o)";
static const char OPERATORS[] = "+ - * / % & | ^ << >> < <= == != > && ||";
static const char OPERANDS[] =
    "0 1 2 3 -1 31 64 1024 0u 0x80000000 0xFFFFFFFFFFFFFFFF 0.5 -0.0f 1e300 NAN INFINITY true o "
    "0x100000000 m s t f32 abs "
    "o[0] o[thread_id] thread_id group_id group_size SUBGROUP_SIZE count(o) count64(o) barrier() "
    "($?1:$?2:3) lowest($) highest($) sizeof($) length($) typeof($) is_float($) (-$) (~$) (!$) "
    "($+$) ($*4) "
    "($/3) ($/$) ($%8) ($>>1) ($<<$) ($&1) ($<1) ($==$) ($&&$) ($?1:2) ($?0.5:$) ($?$:0) "
    "(thread_id?$:1) {$,$} {$,1,2}[thread_id] {$,0}.y $[0] $[thread_id] f32($) u32($) i64($) "
    "typeof($)(f64($)) typeof($)(u64($)) typeof($)(f16($)) typeof($)(i8($)) typeof($)(bool($)) "
    "bitcast(u32,$) bitcast(f64,$) low($) join(i64,$,1) abs($) min($,1) maximum($,$) pow($,2) "
    "sqrt($) floor($) round($) fma($,$,1) exp($) sin($) copysign($,-1) isnan($) fast_log2($) "
    "remainder($,3) floor_divide(7,$) gcd($,6) shift_right($,$) mul_high($,5) random($,1) "
    "shuffle_xor($,1) load(o,$,4) atomic_add(o,0,$) atomic_max(o,$,1) count($) to_pixels($,2)";
static const char STATEMENTS[] =
    "; {$} $$ $break; $continue; $return; $barrier(); if(thread_id){$} if(o[1]){$}else{$} "
    "if(false){$} if(o[2])return;$ if(o[3])break;$ if(thread_id>1)continue;$ while(o[0]){$} "
    "do{$}while(false); for(u32\tz=0;z<thread_id;z++){$} unroll\tfor(i32\tz=0;z<2;z++){$} "
    "auto\tz=o[0];$o[1]=z; const\tauto\tz=thread_id;$ store(o,0,load(o,2,2));$ o[thread_id]+=1;$";

typedef struct Span {
    const char *start;
    const char *end;
} Span;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static bool is_name_part(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static Span pick_word(const char *list, unsigned *seed) {
    size_t count = 1;
    for (const char *at = list; *at; at++) count += *at == ' ';
    for (size_t skipped = (size_t)rand_r(seed) % count; skipped > 0; skipped--)
        list = strchr(list, ' ') + 1;
    return (Span){list, list + strcspn(list, " ")};
}

static bool is_listed(const char *list, Span word) {
    const size_t size = (size_t)(word.end - word.start);
    for (const char *at = list; at; at = strchr(at, ' ') ? strchr(at, ' ') + 1 : NULL) {
        if (strcspn(at, " ") == size && memcmp(at, word.start, size) == 0) return true;
    }
    return false;
}

static const char *skip_brackets(const char *at) {
    for (int depth = 0; *at && (depth > 0 || *at == '(' || *at == '['); at++)
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    return at;
}

/* Widens `span` to the type, operand, operator or statement there, and gives its alternatives. */
static const char *classify(const char *text, Span *span) {
    if (is_name_part(*span->start)) {
        while (span->start > text && is_name_part(span->start[-1])) span->start--;
        while (is_name_part(*span->end)) span->end++;
        if (is_listed(TYPES, *span)) return TYPES;
        span->end = skip_brackets(span->end);
        return OPERANDS;
    }
    if (*span->start != ';') return is_listed(OPERATORS, *span) ? OPERATORS : NULL;
    while (span->start > text && !strchr(";{}", span->start[-1])) span->start--;
    return STATEMENTS;
}

static void put(FILE *out, Span span) {
    fwrite(span.start, 1, (size_t)(span.end - span.start), out);
}

/* With `is_everywhere`, wherever the old text comes. */
static void replace(FILE *out, const char *text, Span old, Span fresh, bool is_everywhere) {
    const size_t size = (size_t)(old.end - old.start);
    for (const char *at = text; *at; at++) {
        if (at != old.start && !(is_everywhere && strncmp(at, old.start, size) == 0)) {
            fputc(*at, out);
            continue;
        }
        for (const char *part = fresh.start; part < fresh.end; part++)
            put(out, *part == '$' ? old : (Span){part, part + 1});
        at += size - 1;
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    static char text[MOST_BYTES], changed[MOST_BYTES];
    const size_t length = strnlen((const char *)data, size);
    if (length == 0 || length >= sizeof text || rand_r(&seed) % 4 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    memcpy(text, data, length);
    text[length] = '\0';
    const char *at = text + (size_t)rand_r(&seed) % length;
    Span old = {at, at + 1};
    const char *alternatives = classify(text, &old);
    FILE *out = alternatives ? fmemopen(changed, sizeof changed, "w") : NULL;
    if (!out) return LLVMFuzzerMutate(data, size, max_size);
    const Span fresh = pick_word(alternatives, &seed);
    replace(out, text, old, fresh, alternatives == TYPES && rand_r(&seed) % 2);
    fclose(out);
    size = strnlen(changed, max_size < sizeof changed ? max_size : sizeof changed);
    memcpy(data, changed, size);
    return size;
}
