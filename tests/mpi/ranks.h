/* The parts of one test program, which every rank of a job runs, each on a device of its own. */
#ifndef TESTS_MPI_RANKS_H
#define TESTS_MPI_RANKS_H

#include "support/harness.h"

#include <plait/mpi.h>

extern plait_communicator world;
extern int rank, rank_count;

/* collectives.c */
plait_communicator_info info_of(plait_communicator communicator);
void every_dtype_and_size(void);
void special_values(void);
void views_and_axes(void);
void ranks_get_the_same_bits(void);
void counts_past_two_to_the_31(void);
void one_rank_at_fault_fails_all(void);
void gradients_pass_through(void);
void split_tensors_come_back_replicated(void);

/* replicas.c */
void replicas_follow_one_trainer(void);
void replicas_share_overflows_and_statistics(void);
void a_failed_step_fails_everywhere(void);

#endif
