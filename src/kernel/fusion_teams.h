/* Tiles the templates in which a team of threads shares each result: reduce, scan and row. */
#ifndef PLAIT_KERNEL_FUSION_TEAMS_H
#define PLAIT_KERNEL_FUSION_TEAMS_H

#include "kernel/fusion_problem.h"

/* Also for a scan. */
void tile_reduce(const Problem *problem, Launch *launch);
void tile_row(const Problem *problem, Launch *launch);

/* The memory through which the groups of a PASS_CHAINED hear from each other. */
uint64_t scan_board_bytes(const Problem *problem, const Launch *launch);

#endif
