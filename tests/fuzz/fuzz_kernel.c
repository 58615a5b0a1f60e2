/* An input is a source, whose first line may override a constant: "//NAME=VALUE". A kernel goes
 * through every code generator, and a function through plait_map(). Both run on the CPU if they are
 * sure to end. */
#include "fuzz.h"

#include "codegen/printer_opencl.h"
#include "codegen/printer_wgsl.h"
#include "codegen/spirv.h"
#include "core/error.h"
#include "kernel/syntax.h"
#include "kernel/user.h"
#include "runtime/catalog.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { ELEMENTS = 8, MOST_TENSORS = MAX_BINDINGS + MAX_PARAM_WORDS };

enum {
    TEXTURES = PLAIT_FEATURE_TEXTURES | PLAIT_FEATURE_F32_TEXTURES,
    WGSL_FEATURES = TEXTURES | PLAIT_FEATURE_I64 | PLAIT_FEATURE_F64 | PLAIT_FEATURE_SUBGROUPS,
    ALL_FEATURES = 2 * PLAIT_FEATURE_F32_TEXTURES - 1
};

static const char *const SEEDS[] = {
    "//W=2\nconst u32 W=4;const buffer f16 a;buffer f32 o;param f32 s;f32 f(f32 x){return "
    "tanh(x)*s;}kernel(8) void k(){const u32 i=(group_id.x*group_size+thread_id)*W;"
    "if(i>=count(o))return;store(o,i,f(load(a,i,W)));}",
    "//T=u8\ntypedef i64 T;buffer T o;param T p;kernel(1) void k(){o[0]=p/o[1]+(o[2]<<3)%7;}",
    "buffer u32 o;shared u32 s[8];kernel(8) void k(){s[thread_id]=o[1];barrier();"
    "atomic_add(o,s[0],1);o[2]=atomic_compare_swap(s,1,0,shuffle_xor(s[3],0));}",
    "buffer i32 o;kernel(2) void k(){for(i32 i=0,j=1;i<o[0];i++,--j){if(i==3)continue;"
    "while(j<9){j*=2;if(j>o[i])return;else break;}do o[i]^=j;while(!o[1]&&j||i>2);}}",
    "buffer f32 o;param u32 n;kernel(1) void k(){f32 a[]={1,2.5,0x1p3};a[n]+=n?1:2;"
    "unroll for(u32 i=0;i<length(a);i++){if(n==i)break;o[i]=max(a,(f32)n)[n]+a.y;}}",
    "buffer u64 o;auto g(auto m,auto f){return f(m[0]);}u64 h(u64 x){x=~x;return "
    "join(u64,high(x),low(x));}kernel(1) void k(){o[1]=g(o,h)*bitcast(typeof(o),-1);}",
    "buffer f64 o;buffer bool b;kernel(1) void k(){b[0]=o[0]<INFINITY;o[1]=f64(i16(o[2]));"
    "atomic_add(o,3,sqrt(o[4]));}",
    "buffer bf16 o;kernel(4) void k(){f32x2 v=load(o,0,2);f16 h=v.x;u8 c=200;c+=u32(h);"
    "atomic_add(o,c,fma(h,v.y,lowest(f32)));/* */}",
    "texture(2,1) u8 t;buffer f32 o;kernel(1) void k(){o[0]=sample_texture(t,{o[1],"
    "f32(texture_sizes(t).x)},FILTER_LINEAR,ADDRESS_REPEAT,0);}",
    "const buffer u8 m;buffer f32 o;kernel(1) void k(){o[0]=sample(m,{4},1,o[1],"
    "FILTER_NEAREST,ADDRESS_MIRROR,0);}",
    "const i32 N=sizeof(o[0])+0u>0?2:N;buffer i8 o;kernel(N) void k(){typedef u32x4 V;V v=1;"
    "o[0]=i32(mul_high(v,leading_zeros(v+group_count.z)).w);if(V==f32)x();}",
    "f32 f(f32 x,i32 n){if(x<0)return exp(x);return n>1?x/3:log1p(x);}",
    "auto f(auto a,auto b){auto s=a;unroll for(i32 i=0;i<3;i++){if(s>b)continue;s+=a*a;}"
    "return abs(s);}",
    "u8 g(u64 x){return u8(x>>5);}f16 f(u64 x,bool b){u32 a[2]={g(x),7};return "
    "f32(a[x&1]%3);}",
    NULL};

void plant_seeds(void) {
    for (const char *const *seed = SEEDS; *seed; seed++) {
        Interface interface;
        CHECK(user_inspect(&(UserSource){.text = *seed}, &interface) == PLAIT_OK);
        free(interface.declared.items);
    }
    plant_texts(SEEDS);
}

/* The validator's messages have no position, and it should find nothing. */
static bool is_accepted(plait_status status) {
    if (status == PLAIT_OK) return true;
    check_refusal(status);
    CHECK(status == PLAIT_ERROR_ARGUMENT || isdigit((unsigned char)*error_detail()));
    return false;
}

static void generate(const Ir *ir, const Target *target) {
    Bytes code = {0}, controlled = {0};
    CHECK(spirv_generate(ir, target, &code) == PLAIT_OK);
    CHECK(spirv_add_float_controls(&code, &(FloatControls){32, 32, 32}, &controlled) == PLAIT_OK);
    CHECK(printer_print(ir, &CUDA_DIALECT, &code) == PLAIT_OK);
    CHECK(printer_print(ir, &OPENCL_DIALECT, &code) == PLAIT_OK);
    if (!(target->features & ~(uint64_t)WGSL_FEATURES))
        CHECK(wgsl_print(ir, target, ir->code.count % 2, &code) == PLAIT_OK);
    bytes_free(&code);
    bytes_free(&controlled);
}

static Target gpu_with(uint64_t features) {
    Target target = PORTABLE_FLOOR;
    target.features = features;
    if (features & PLAIT_FEATURE_I64) target.max_buffer_bytes = UINT64_C(1) << 35;
    if (target_has(&target, PLAIT_FEATURE_SUBGROUPS)) target.subgroup_size = 8;
    return target;
}

static Target cpu_target(void) {
    DeviceChoice choice;
    CHECK(catalog_choose("cpu", &choice) == PLAIT_OK);
    return choice.facts->target;
}

/* Gives whether it compiles to code without loops. */
static bool compile_for(Target target, const UserSource *source) {
    Ir ir;
    if (!is_accepted(user_compile(source, &target, &ir))) return false;
    generate(&ir, &target);
    bool has_loop = false;
    for (size_t i = 0; i < ir.code.count; i++) has_loop |= ir.code.items[i].op == IR_LOOP;
    ir_free(&ir);
    return !has_loop;
}

static plait_tensor numbers(plait_device device, plait_dtype dtype) {
    static const int32_t VALUES[ELEMENTS] = {1, 0, 2, -1, 7, INT32_MIN, 3, 8};
    return plait_astype(plait_from_host(device, PLAIT_I32, PLAIT_SHAPE(ELEMENTS), VALUES), dtype);
}

static void check_readable(plait_tensor result) {
    uint64_t values[ELEMENTS];
    plait_status status = plait_status_of(result);
    if (status == PLAIT_OK) {
        const size_t bytes =
            (size_t)plait_size_of(result) * plait_dtype_size(plait_dtype_of(result));
        status = plait_read(result, values, bytes);
    }
    CHECK(status == PLAIT_OK || status == PLAIT_ERROR_INDEX || status == PLAIT_ERROR_UNSUPPORTED);
}

static void launch(plait_kernel kernel, const Interface *interface, plait_device device) {
    static plait_tensor arguments[MOST_TENSORS], results[MOST_TENSORS];
    size_t result_count = 0;
    for (size_t i = 0; i < interface->declared.count; i++) {
        const Declared *declared = &interface->declared.items[i];

        arguments[i] =
            declared->role == ROLE_PARAM ? plait_bool(true) : numbers(device, declared->dtype);
        result_count += declared->role == ROLE_OUTPUT;
    }
    plait_launch(kernel, (plait_grid){2, 1, 1}, arguments, interface->declared.count, results,
                 result_count);
    check_readable(results[0]);
}

/* Only the error for a wrong number of arguments says how many there are. */
static void map(plait_kernel function, const UserSource *source, plait_device device) {
    static const plait_dtype DTYPES[] = {PLAIT_F32, PLAIT_I32, PLAIT_U64, PLAIT_F64, PLAIT_BOOL};
    plait_dtype dtypes[MAX_ARGUMENTS];
    plait_tensor arguments[MAX_ARGUMENTS];
    plait_status status = PLAIT_ERROR_ARGUMENT;
    for (size_t count = 1; count <= 3 && status == PLAIT_ERROR_ARGUMENT; count++) {
        Formula formula;
        dtypes[count - 1] = DTYPES[strlen(source->text) % COUNT_OF(DTYPES)];
        arguments[count - 1] = numbers(device, dtypes[count - 1]);
        status = user_formula(source, dtypes, count, &formula);
        free(formula.items);
        if (is_accepted(status)) check_readable(plait_map(function, arguments, count));
    }
}

/* On a device of its own, which takes what was built with it when it closes. */
static void run(const UserSource *source, const Interface *interface) {
    const plait_device_options options = {.size = sizeof options, .no_vendor_libraries = true};
    const plait_device device = plait_device_open_with("cpu", &options);
    const plait_kernel_options overrides = {.size = sizeof overrides,
                                            .constants = source->constants,
                                            .constant_count = source->constant_count};
    const plait_kernel kernel = plait_kernel_create(source->text, &overrides);
    CHECK(plait_kernel_status(kernel) == PLAIT_OK);
    if (interface->has_kernel)
        launch(kernel, interface, device);
    else
        map(kernel, source, device);
    plait_kernel_release(kernel);
    plait_device_close(device);
}

/* The input's size picks the targets. A kernel of odd size is not run, and may be unchecked. */
void try_input(const char *input, size_t size) {
    char name[64], value[256];
    const plait_constant constant = {name, value};
    const bool overrides = sscanf(input, "//%63[^=\n]=%255[^\n]", name, value) == 2;
    const UserSource source = {input, &constant, overrides, .is_checked = size % 4 != 1};
    Interface interface;
    if (!is_accepted(user_inspect(&source, &interface))) return;
    bool ends = true;
    if (interface.has_kernel) {
        const bool is_for_cpu = size % 2 == 0 && !strstr(input, "texture");
        compile_for(gpu_with(size % 3 ? TEXTURES : WGSL_FEATURES), &source);
        ends =
            compile_for(is_for_cpu ? cpu_target() : gpu_with(ALL_FEATURES), &source) && is_for_cpu;
    }
    if (ends) run(&source, &interface);
    free(interface.declared.items);
}
