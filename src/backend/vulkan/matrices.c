#include "backend/vulkan/matrices.h"

enum {
    MAX_SHAPES = 128,
    STRUCTURE_MATRIX_SHAPE = 1000506001,
    COMPONENT_F16 = 0,
    COMPONENT_F32 = 1,
    COMPONENT_BF16 = 1000141000,
    SCOPE_SUBGROUP = 3,
};

/* VkCooperativeMatrixPropertiesKHR. */
typedef struct {
    VkStructureType sType;
    void *pNext;
    uint32_t m, n, k;
    uint32_t a, b, c, result;
    VkBool32 saturates;
    uint32_t scope;
} Shape;

typedef VkResult(VKAPI_PTR *ListShapes)(VkPhysicalDevice, uint32_t *, Shape *);

static bool lists(const Shape *shapes, uint32_t count, uint32_t side, uint32_t factor) {
    for (const Shape *shape = shapes; shape < shapes + count; shape++) {
        if (shape->m == side && shape->n == side && shape->k == side && shape->a == factor &&
            shape->b == factor && shape->c == COMPONENT_F32 && shape->result == COMPONENT_F32 &&
            !shape->saturates && shape->scope == SCOPE_SUBGROUP) {
            return true;
        }
    }
    return false;
}

void vulkan_find_matrices(VkInstance instance, VkPhysicalDevice device, bool has_bf16,
                          Target *target) {
    ListShapes list = (ListShapes)vulkan.GetInstanceProcAddr(
        instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    Shape shapes[MAX_SHAPES];
    uint32_t count = MAX_SHAPES;
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (Shape){.sType = (VkStructureType)STRUCTURE_MATRIX_SHAPE};
    if (!list || list(device, &count, shapes) < VK_SUCCESS) return;
    for (uint32_t side = 16; side >= 8 && side * side >= target->subgroup_size; side /= 2) {
        if (!lists(shapes, count, side, COMPONENT_F16)) continue;
        target->matrix_side = side;
        target->matrix_dtypes = 1 << PLAIT_F16;
        if (has_bf16 && lists(shapes, count, side, COMPONENT_BF16))
            target->matrix_dtypes |= 1 << PLAIT_BF16;
        return;
    }
}
