/* Finds the driver, the cards and a compiler that suits both, or says what is missing. */
#include "backend/cuda/device.h"
#include "core/system.h"

#include <stdio.h>

CudaMachine cuda_machine;

#define EXPLAIN(field, ...) snprintf((field), sizeof(field), __VA_ARGS__)

static bool start_driver(Census *census, int *card_count) {
    if (!cuda_api_load(census->reason, sizeof census->reason)) {
        EXPLAIN(census->remedy, "with an NVIDIA GPU, install its driver, version 525 or later");
        return false;
    }
    CudaResult result = cuda_api.cuInit(0);
    if (result == CUDA_OK) result = cuda_api.cuDriverGetVersion(&cuda_machine.driver_version);
    if (result == CUDA_OK) result = cuda_api.cuDeviceGetCount(card_count);
    if (result == CUDA_OK && *card_count > 0) return true;
    if (result == CUDA_OK || result == CUDA_NO_DEVICE) {
        EXPLAIN(census->reason, "the NVIDIA driver found no GPU");
        EXPLAIN(census->remedy, "check that nvidia-smi lists one and that CUDA_VISIBLE_DEVICES "
                                "does not hide it; give a container the GPU with --gpus all");
    } else {
        EXPLAIN(census->reason, "the NVIDIA driver did not start: %s (%d)",
                cuda_result_text(result), result);
        EXPLAIN(census->remedy, "check that nvidia-smi works; after updating the driver, reboot");
    }
    return false;
}

static CudaResult describe_card(int ordinal, CudaCard *card, DeviceFacts *facts) {
    static const int attributes[] = {CUDA_ATTRIBUTE_CAPABILITY_MAJOR,
                                     CUDA_ATTRIBUTE_CAPABILITY_MINOR, CUDA_ATTRIBUTE_INTEGRATED};
    int values[COUNT_OF(attributes)] = {0};
    size_t memory_bytes = 0;
    CudaResult result = cuda_api.cuDeviceGet(&card->handle, ordinal);
    for (size_t i = 0; i < COUNT_OF(attributes) && result == CUDA_OK; i++) {
        result = cuda_api.cuDeviceGetAttribute(&values[i], attributes[i], card->handle);
    }
    if (result == CUDA_OK) result = cuda_api.cuDeviceTotalMem(&memory_bytes, card->handle);
    if (result == CUDA_OK) {
        result = cuda_api.cuDeviceGetName(facts->name, sizeof facts->name, card->handle);
    }
    card->chip = 10 * values[0] + values[1];
    facts->kind = values[2] ? PLAIT_DEVICE_INTEGRATED_GPU : PLAIT_DEVICE_DISCRETE_GPU;
    snprintf(facts->vendor, sizeof facts->vendor, "NVIDIA");
    facts->memory_bytes = memory_bytes;
    facts->target = cuda_target(card->chip, memory_bytes);
    snprintf(facts->identity, sizeof facts->identity, "cuda sm_%d driver %d nvrtc %d.%d",
             card->chip, cuda_machine.driver_version, cuda_machine.compiler.major,
             cuda_machine.compiler.minor);
    return result;
}

static void explain_unknown_chip(Census *census, const char *name, int chip) {
    const CudaCompiler *compiler = &cuda_machine.compiler;
    bool is_chip_older = chip < compiler->chips[0];
    EXPLAIN(census->reason, "NVRTC %d.%d is too %s for the %.128s (sm_%d)", compiler->major,
            compiler->minor, is_chip_older ? "new" : "old", name, chip);
    EXPLAIN(census->remedy, "%s",
            is_chip_older ? "install the NVRTC of CUDA 12, which goes back to sm_50, or use Vulkan"
                          : "install the NVRTC of a newer CUDA toolkit");
}

/* Lists the cards that the loaded compiler knows, and says why the last of the others is left out.
 */
static void list_cards(Census *census, int card_count) {
    cuda_machine.card_count = census->count = 0;
    for (int ordinal = 0; ordinal < card_count && census->count < MAX_BACKEND_DEVICES; ordinal++) {
        CudaCard card = {0};
        DeviceFacts facts = {0};
        CudaResult result = describe_card(ordinal, &card, &facts);
        if (result != CUDA_OK) {
            EXPLAIN(census->reason, "the NVIDIA driver could not describe GPU %d: %s (%d)", ordinal,
                    cuda_result_text(result), result);
            EXPLAIN(census->remedy, "check that nvidia-smi reports no error");
        } else if (!cuda_compiler_knows(&cuda_machine.compiler, card.chip)) {
            explain_unknown_chip(census, facts.name, card.chip);
        } else {
            cuda_machine.cards[census->count] = card;
            cuda_machine.facts[census->count] = facts;
            census->devices[census->count++] = facts;
            cuda_machine.card_count = census->count;
        }
    }
}

static void explain_no_compiler(Census *census, int driver_major) {
    CudaCompiler newer;
    if (cuda_compiler_load(&newer, CUDA_NEWEST_MAJOR)) {
        EXPLAIN(census->reason, "NVRTC %d.%d is too new for the driver, which runs CUDA %d",
                newer.major, newer.minor, driver_major);
        EXPLAIN(census->remedy, "update the NVIDIA driver, or install the NVRTC of CUDA %d",
                driver_major);
    } else {
        EXPLAIN(census->reason, "the CUDA compiler library libnvrtc.so.%d was not found",
                driver_major);
        EXPLAIN(census->remedy,
                "install the CUDA %d toolkit or just its NVRTC (cuda-nvrtc), in /usr/local/cuda, "
                "CUDA_PATH or a folder on LD_LIBRARY_PATH",
                driver_major);
    }
}

void cuda_survey(Census *census) {
    int card_count = 0;
    if (!start_driver(census, &card_count)) return;
    /* A driver runs the machine code of any compiler of its own major version or an older one. An
     * older compiler may know a chip that the newest has dropped, so the one that knows the most
     * cards is taken. */
    const int driver_major = cuda_machine.driver_version / 1000;
    const size_t wanted = (size_t)min_i64(card_count, MAX_BACKEND_DEVICES);
    CudaCompiler *compiler = &cuda_machine.compiler;
    CudaCompiler best = {0};
    size_t best_count = 0;
    for (int major = driver_major; best_count < wanted && cuda_compiler_load(compiler, major);
         major = (int)min_i64(major, compiler->major) - 1) {
        list_cards(census, card_count);
        if (census->count <= best_count) continue;
        best = *compiler;
        best_count = census->count;
    }
    if (best_count && best.major != compiler->major) {
        *compiler = best;
        list_cards(census, card_count);
    }
    if (!compiler->major) explain_no_compiler(census, driver_major);
    if (census->count) census->reason[0] = census->remedy[0] = '\0';
}
