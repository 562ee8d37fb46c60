/* Each MiB of the drive that the trace touches gets two bits for each of its sectors. */
#include "workloads/csrc/first_reads.h"

#include "common/csrc/slab.h"
#include "simulator/csrc/driver.h"

enum { BATCH = 256, REGION_BYTES = 1 << 20, REGION_SECTORS = REGION_BYTES / SECTOR_BYTES };

typedef struct {
    uint64_t changed[REGION_SECTORS / 64], read_first[REGION_SECTORS / 64];
} region_bits;

typedef struct {
    region_bits **regions;
    bool *is_all_changed; /* for each region, so that a discard of the whole drive needs no bits */
    slab records;
    uint64_t end_region;
} first_reads;

static bool mark_in_region(first_reads *self, uint64_t region, uint64_t first, uint64_t end, bool is_read,
                           error_report *error) {
    self->is_all_changed[region] |= !is_read && end - first == REGION_SECTORS;
    if (self->is_all_changed[region])
        return true;
    region_bits *bits = self->regions[region];
    if (!bits) {
        bits = self->regions[region] = slab_take(&self->records, error);
        if (!bits)
            return false;
        *bits = (region_bits){0};
        self->end_region = MAX(self->end_region, region + 1);
    }
    for (uint64_t word = first / 64; word <= (end - 1) / 64; word++) {
        uint64_t mask = word == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX;
        mask &= word == (end - 1) / 64 ? UINT64_MAX >> -end % 64 : UINT64_MAX;
        if (is_read)
            bits->read_first[word] |= mask & ~bits->changed[word];
        else
            bits->changed[word] |= mask;
    }
    return true;
}

static bool mark(first_reads *self, block_request request, uint64_t capacity_bytes, error_report *error) {
    wrap_into_capacity(&request, capacity_bytes);
    uint64_t end = divide_up(MIN(request.offset_bytes + request.size_bytes, capacity_bytes), SECTOR_BYTES);
    for (uint64_t sector = request.offset_bytes / SECTOR_BYTES, count = 0; sector < end; sector += count) {
        uint64_t first = sector % REGION_SECTORS;
        count = MIN(end - sector, REGION_SECTORS - first);
        if (!mark_in_region(self, sector / REGION_SECTORS, first, first + count, request.op == OP_READ,
                            error))
            return false;
    }
    return true;
}

static bool mark_all(first_reads *self, paced_source *source, uint64_t capacity_bytes, error_report *error) {
    paced_request batch[BATCH];
    ptrdiff_t count = 0;
    while ((count = source->fill(source, batch, BATCH, error)) > 0)
        for (ptrdiff_t index = 0; index < count; index++)
            if (batch[index].request.op != OP_FLUSH &&
                !mark(self, batch[index].request, capacity_bytes, error))
                return false;
    return count == 0;
}

typedef struct {
    device *drive;
    uint64_t page_bytes, start_bytes, end_bytes;
} pending_run;

static bool preload_range(device *drive, uint64_t start_bytes, uint64_t end_bytes, error_report *error) {
    return start_bytes == end_bytes || device_preload(drive, start_bytes, end_bytes - start_bytes, error);
}

/* A run that starts within a page is placed in two parts, so that its later pages do not each straddle two.
 */
static bool preload_run(const pending_run *run, error_report *error) {
    uint64_t end_bytes = MIN(run->end_bytes, run->drive->capacity_bytes);
    uint64_t split_bytes = MIN(round_up(run->start_bytes, run->page_bytes), end_bytes);
    return preload_range(run->drive, run->start_bytes, split_bytes, error) &&
           preload_range(run->drive, split_bytes, end_bytes, error);
}

/* Each preload begins a page of flash, so runs that share one are joined: apart, they could overfill the
 * drive. */
static bool add_sector(pending_run *run, uint64_t offset_bytes, error_report *error) {
    if (run->start_bytes == run->end_bytes ||
        (offset_bytes != run->end_bytes && offset_bytes >= round_up(run->end_bytes, run->page_bytes))) {
        if (!preload_run(run, error))
            return false;
        run->start_bytes = offset_bytes;
    }
    run->end_bytes = offset_bytes + SECTOR_BYTES;
    return true;
}

static bool preload_marked(const first_reads *self, pending_run run, job_control *job, error_report *error) {
    for (uint64_t region = 0; region < self->end_region; region++) {
        const region_bits *bits = self->regions[region];
        if (!bits)
            continue;
        job_set_progress(job, (double)region, (double)self->end_region);
        if (!job_continues(job, error))
            return false;
        for (uint64_t word = 0; word < COUNT_OF(bits->read_first); word++)
            for (uint64_t rest = bits->read_first[word]; rest; rest &= rest - 1)
                if (!add_sector(&run,
                                region * REGION_BYTES +
                                    (64 * word + (uint64_t)__builtin_ctzll(rest)) * SECTOR_BYTES,
                                error))
                    return false;
    }
    return preload_run(&run, error);
}

bool preload_first_reads(device *drive, paced_source *source, uint64_t page_bytes, job_control *job,
                         error_report *error) {
    size_t count = divide_up(drive->capacity_bytes, REGION_BYTES);
    first_reads self = {.regions = allocate(count, sizeof(region_bits *), error),
                        .is_all_changed = allocate(count, sizeof(bool), error),
                        .records.record_bytes = sizeof(region_bits)};
    bool ok = self.regions && self.is_all_changed && mark_all(&self, source, drive->capacity_bytes, error) &&
              preload_marked(&self, (pending_run){.drive = drive, .page_bytes = page_bytes}, job, error);
    slab_free(&self.records);
    free(self.regions);
    free(self.is_all_changed);
    return ok;
}
