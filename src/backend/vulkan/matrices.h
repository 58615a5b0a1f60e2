/* What a device offers of VK_KHR_cooperative_matrix and VK_KHR_shader_bfloat16. The oldest headers
 * that Plait builds with lack both, so their few structs are declared here. */
#ifndef PLAIT_BACKEND_VULKAN_MATRICES_H
#define PLAIT_BACKEND_VULKAN_MATRICES_H

#include "backend/vulkan/api.h"

enum { STRUCTURE_MATRIX_FEATURES = 1000506000, STRUCTURE_BF16_FEATURES = 1000141000 };

/* VkPhysicalDeviceCooperativeMatrixFeaturesKHR. */
typedef struct {
    VkStructureType sType;
    void *pNext;
    VkBool32 has_matrices;
    VkBool32 has_robust_access;
} MatrixFeatures;

/* VkPhysicalDeviceShaderBfloat16FeaturesKHR. */
typedef struct {
    VkStructureType sType;
    void *pNext;
    VkBool32 has_type;
    VkBool32 has_dot_product;
    VkBool32 has_matrices;
} Bf16Features;

/* Fills in the matrices of a target that has subgroups, for a device with the extension. */
void vulkan_find_matrices(VkInstance instance, VkPhysicalDevice device, bool has_bf16,
                          Target *target);

#endif
