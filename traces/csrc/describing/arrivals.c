#include "traces/csrc/describing/arrivals.h"

#include "traces/csrc/describing/surveyed_values.h"

enum { NARROWEST_WINDOW_NS = 1000000 };

void arrivals_begin(arrival_survey *arrivals) {
    arrivals->tick_ns = NS_PER_S;
    arrivals->step_ns = 1;
    int64_t width_ns = NARROWEST_WINDOW_NS;
    for (int level = 0; level < BURST_WINDOWS; level++, width_ns *= 10)
        arrivals->windows[level] = (burst_window){.width_ns = width_ns, .end_ns = width_ns};
}

/* Each width divides the next, so requests go only to the narrowest window, which passes its sums on. */
static void close_windows(arrival_survey *arrivals, int64_t now_ns) {
    for (int level = 0; level < BURST_WINDOWS && now_ns >= arrivals->windows[level].end_ns; level++) {
        burst_window *window = &arrivals->windows[level];
        if (window->requests > window->peak_requests) {
            window->peak_requests = window->requests;
            window->peak_start_ns = window->end_ns - window->width_ns;
        }
        window->peak_bytes = MAX(window->peak_bytes, window->bytes);
        window->used_windows++;
        if (level + 1 < BURST_WINDOWS) {
            window[1].requests += window->requests;
            window[1].bytes += window->bytes;
        }
        window->requests = window->bytes = 0;
        window->end_ns = (now_ns / window->width_ns + 1) * window->width_ns;
    }
}

/* Steps are 1 or 2 times a power of ten, so that each holds the same number of the clock's ticks. */
static void widen_steps(arrival_survey *arrivals) {
    int64_t leading_digit = arrivals->step_ns;
    while (leading_digit >= 10)
        leading_digit /= 10;
    size_t factor = leading_digit == 1 ? 2 : 5;
    for (size_t index = 1; index <= arrivals->step; index++) {
        arrival_step narrow = arrivals->steps[index], *wide = &arrivals->steps[index / factor];
        arrivals->steps[index] = (arrival_step){0};
        wide->requests += narrow.requests;
        wide->bytes_read += narrow.bytes_read;
        wide->bytes_written += narrow.bytes_written;
        wide->max_in_flight = MAX(wide->max_in_flight, narrow.max_in_flight);
    }
    arrivals->step /= factor;
    arrivals->step_ns *= (int64_t)factor;
}

static arrival_step *step_at(arrival_survey *arrivals, int64_t now_ns) {
    if (UNLIKELY(now_ns >= (int64_t)(arrivals->step + 1) * arrivals->step_ns)) {
        while (now_ns / arrivals->step_ns >= ARRIVAL_STEPS)
            widen_steps(arrivals);
        arrivals->step = (size_t)(now_ns / arrivals->step_ns);
    }
    return &arrivals->steps[arrivals->step];
}

void arrivals_add(arrival_survey *arrivals, const block_request *request, bool is_first, uint32_t in_flight) {
    int64_t now_ns = request->time_ns, gap_ns = now_ns - arrivals->last_ns;
    arrivals->last_ns = now_ns;
    if (!is_first)
        survey_value(&arrivals->gaps_ns, (uint64_t)gap_ns);
    arrivals->gap_square_sum_ns2 += (double)gap_ns * (double)gap_ns;
    while (arrivals->tick_ns > 1 && gap_ns % arrivals->tick_ns)
        arrivals->tick_ns /= 10;

    uint64_t bytes_read = request->op == OP_READ ? request->size_bytes : 0;
    uint64_t bytes_written = request->op == OP_WRITE ? request->size_bytes : 0;
    close_windows(arrivals, now_ns);
    arrivals->windows[0].requests++;
    arrivals->windows[0].bytes += bytes_read + bytes_written;
    arrival_step *step = step_at(arrivals, now_ns);
    step->requests++;
    step->bytes_read += bytes_read;
    step->bytes_written += bytes_written;
    step->max_in_flight = MAX(step->max_in_flight, in_flight);
}

void arrivals_end(arrival_survey *arrivals) {
    close_windows(arrivals, arrivals->windows[BURST_WINDOWS - 1].end_ns);
    while (arrivals->step_ns < arrivals->tick_ns)
        widen_steps(arrivals);
}
