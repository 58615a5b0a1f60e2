#include "kernel/fft_plan.h"

enum { LONGEST_ROW = 8192, BANK_ROW_BYTES = 128 };

static const struct {
    /* Rows of f32 from this long take radices up to 32 rather than 16, which saves an exchange and
     * half the threads, but takes twice the registers and twice as long to build. */
    int64_t least_for_radix_32;
    int least_group; /* Short rows share a group until it has this many threads. */
    int largest_group;
    int wanted_across_bytes; /* Adjacent bytes that a group takes when memory runs across rows. */
    int least_across_bytes;  /* With fewer, one more pass over memory is faster. */
    /* The most shared memory for exchanging both parts at once, by Target.has_ample_shared. */
    uint32_t whole_bytes[2];
} TUNING = {
    .least_for_radix_32 = 4097,
    .least_group = 128,
    .largest_group = 512,
    .wanted_across_bytes = 128,
    .least_across_bytes = 64,
    .whole_bytes = {16 << 10, 48 << 10},
};

/* Each prime factor, the largest first, goes to the factor that is least so far. */
void fft_factorise(int64_t points, int count, int64_t *factors) {
    static const int PRIMES[] = {FFT_LARGEST_PRIME, 11, 7, 5, 3, 2};
    for (int i = 0; i < count; i++) factors[i] = 1;
    for (size_t p = 0; p < COUNT_OF(PRIMES); p++) {
        for (; points % PRIMES[p] == 0; points /= PRIMES[p]) {
            int least = 0;
            for (int i = 1; i < count; i++) least = factors[i] < factors[least] ? i : least;
            factors[least] *= PRIMES[p];
        }
    }
}

static int largest_radix(const Target *target, int64_t points, size_t real_bytes, bool is_across) {
    /* With a row each, neighbouring threads would be far apart in memory. */
    if (points == 16 && !is_across) return 4;
    return points >= TUNING.least_for_radix_32 && real_bytes == 4 && !target->is_software ? 32 : 16;
}

/* Takes the fewest stages that will do, and gives their largest radix. */
static int choose_radices(FftPlan *plan, int limit) {
    for (;;) {
        int64_t radices[FFT_MAX_STAGES];
        fft_factorise(plan->points, ++plan->stage_count, radices);
        int64_t largest = 1;
        for (int i = 0; i < plan->stage_count; i++) {
            largest = max_i64(largest, radices[i]);
            plan->radices[i] = (uint8_t)radices[i];
        }
        if (largest <= limit) return (int)largest;
    }
}

static int radix_of(const FftPlan *plan, int index) {
    return plan->radices[index < plan->stage_count ? index : 2 * plan->stage_count - 1 - index];
}

/* The period divides the distance between the points that a thread reads next, so that they are
 * still evenly spaced. */
static void choose_gaps(const FftPlan *plan, int next_distance, FftStage *stage) {
    const int block = stage->span * stage->radix;
    stage->gap_period = block;
    if (stage->span == 1) {
        int period = block;
        while (period % plan->banks != 0) period += block;
        if (next_distance % period == 0) stage->gap_period = period;
        stage->gap = block % (stage->gap_period == period ? 2 : 4) == 0;
    } else if (stage->span < plan->banks) {
        int gap = (stage->span + block * (plan->banks - 1)) % plan->banks;
        stage->gap = 8 * gap <= block ? gap : 0;
    }
}

FftStage fft_stage(const FftPlan *plan, int index) {
    FftStage stage = {.radix = radix_of(plan, index), .span = 1, .gap_period = 1};
    for (int i = index - index % plan->stage_count; i < index; i++) stage.span *= radix_of(plan, i);
    if ((index + 1) % plan->stage_count != 0)
        choose_gaps(plan, plan->points / radix_of(plan, index + 1), &stage);
    return stage;
}

/* Lays the rows out in at most `room` bytes of shared memory, if it can. */
static bool lay_out(FftPlan *plan, size_t point_bytes, bool is_across, uint32_t room) {
    const int banks = plan->banks = (uint8_t)(BANK_ROW_BYTES / point_bytes);
    int64_t pitch = plan->points + 1; /* A real row has one more frequency. */
    for (int i = 0; i < 2 * plan->stage_count; i++) {
        FftStage stage = fft_stage(plan, i);
        pitch = max_i64(pitch, plan->points + plan->points / stage.gap_period * stage.gap);
    }
    /* Each row starts in the bank after those that the same access touches in the row before. */
    int skew = is_across ? (int)ceil_div(banks, plan->rows) : plan->team % banks;
    int step = skew > 0 && (skew & (skew - 1)) == 0 && skew < banks ? 2 * skew : banks;
    while (plan->rows > 1 && pitch % step != skew % step) pitch++;
    plan->pitch = (uint16_t)pitch;
    return (size_t)pitch * plan->rows * point_bytes <= room;
}

static bool fits_shared(const Target *target, size_t real_bytes, bool is_across, FftPlan *plan) {
    int64_t room = min_i64(TUNING.whole_bytes[target->has_ample_shared], target->max_shared_bytes);
    plan->is_in_turn = !lay_out(plan, 2 * real_bytes, is_across, (uint32_t)room);
    return !plan->is_in_turn || lay_out(plan, real_bytes, is_across, target->max_shared_bytes);
}

/* The threads for a row, if none may hold more than `elements` points. */
static int64_t team_for(const FftPlan *plan, int elements) {
    int64_t team = 1;
    for (int i = 0; i < plan->stage_count; i++) {
        const int radix = plan->radices[i];
        team = max_i64(team, ceil_div(plan->points / radix, elements / radix));
    }
    return team;
}

static bool fits_threads(const Target *target, int least_elements, FftPlan *plan) {
    for (int elements = least_elements; elements <= FFT_MOST_ELEMENTS; elements++) {
        plan->team = (uint16_t)team_for(plan, elements);
        if ((int64_t)plan->team * plan->rows <=
            min_i64(TUNING.largest_group, target->max_group_size))
            return true;
    }
    return false;
}

bool fft_plan(const Target *target, int64_t points, size_t real_bytes, bool is_across,
              FftPlan *plan) {
    if (points > LONGEST_ROW || !fft_is_smooth(points)) return false;
    *plan = (FftPlan){.points = (uint16_t)points};
    const int elements = choose_radices(plan, largest_radix(target, points, real_bytes, is_across));

    int64_t rows = next_power_of_two(ceil_div(TUNING.least_group, team_for(plan, elements)));
    if (is_across) rows = max_i64(rows, TUNING.wanted_across_bytes / (int)(2 * real_bytes));
    if (!is_across && rows > 1 && rows * team_for(plan, elements) > target->max_group_size)
        rows /= 2;
    for (; rows > 0; rows /= 2) {
        plan->rows = (uint16_t)rows;
        if (fits_threads(target, elements, plan) &&
            fits_shared(target, real_bytes, is_across, plan))
            return true;
    }
    return false;
}

bool fft_suits(const Target *target, int64_t points, size_t real_bytes, bool is_across) {
    FftPlan plan;
    return fft_plan(target, points, real_bytes, is_across, &plan) &&
           (!is_across || 2 * real_bytes * plan.rows >= (size_t)TUNING.least_across_bytes);
}
