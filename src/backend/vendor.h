/* GPU makers, by the PCI or Khronos number that drivers report. */
#ifndef PLAIT_BACKEND_VENDOR_H
#define PLAIT_BACKEND_VENDOR_H

#include "core/common.h"

enum { VENDOR_NVIDIA = 0x10DE, VENDOR_MESA = 0x10005 };

/* "" if unknown. */
static inline const char *vendor_name(uint32_t id) {
    switch (id) {
    case 0x1002: return "AMD";
    case 0x106B: return "Apple";
    case 0x13B5: return "Arm";
    case 0x5143: return "Qualcomm";
    case 0x8086: return "Intel";
    case VENDOR_NVIDIA: return "NVIDIA";
    case VENDOR_MESA: return "Mesa";
    default: return "";
    }
}

#endif
