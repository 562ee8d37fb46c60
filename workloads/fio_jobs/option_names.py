"""Every option of fio's, by what becomes of it on a model."""

ALIASES = {
    "allrandrepeat": "randrepeat",
    "ba": "blockalign",
    "blocksize": "bs",
    "blocksize_range": "bsrange",
    "blocksize_unaligned": "bs_unaligned",
    "fileoffset": "offset",
    "fill_fs": "fill_device",
    "io_limit": "io_size",
    "iodepth_batch_complete": "iodepth_batch_complete_min",
    "nr_files": "nrfiles",
    "ratemin": "rate_min",
    "readwrite": "rw",
    "ss": "steadystate",
    "timeout": "runtime",
    "wait_for_previous": "stonewall",
}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


HONOURED = _names("""
    blockalign bs bsrange bssplit buffered description direct directory end_fsync fdatasync filename filename_format
    filesize fsync fsync_on_close group_reporting io_size io_submit_mode iodepth iodepth_low ioengine kb_base
    lat_percentiles loops name new_group norandommap number_ios numjobs offset offset_align offset_increment
    percentage_random percentage_sequential percentile_list ramp_time random_distribution random_generator randrepeat
    randseed rate rate_iops rate_process runtime rw rwmixread rwmixwrite size startdelay stonewall sync thinktime
    thinktime_blocks thinktime_blocks_type time_based
""")

# They concern the host, the data, the making of files or fio's reports, or only modify an option that is refused.
WITHOUT_EFFECT = _names("""
    allow_file_create allow_mounted_write block_error_percentiles buffer_compress_chunk buffer_compress_percentage
    buffer_pattern bwavgtime cgroup_nodelete clat_percentiles clocksource cmd_type comm continue_on_error cpumask
    cpus_allowed cpus_allowed_policy create_fsync create_on_open create_serialize dedupe_global dedupe_mode
    dedupe_percentage dedupe_working_set_percentage disable_bw disable_bw_measurement disable_clat disable_lat
    disable_slat disk_util do_verify error_dump exit_what exitall_on_error experimental_verify fadvise_hint fallocate
    file_service_type filetype fixedbufs flow_id flow_sleep flow_watermark force_async gid gpu_dev_id gtod_cpu
    gtod_reduce hipri hipri_percentage hugepage-size ignore_error invalidate iodepth_batch iodepth_batch_complete_max
    iodepth_batch_submit iomem iomem_align iopsavgtime job_start_clock_id latency_percentile latency_run
    latency_window libaio_vectored lockmem log_alternate_epoch log_alternate_epoch_clock_id log_avg_msec
    log_compression log_compression_cpus log_entries log_hist_coarseness log_hist_msec log_issue_time log_max_value
    log_offset log_prio log_store_compressed log_unix_epoch log_window_value mem mem_align nice nonvectored
    numa_cpu_nodes numa_mem_policy openfiles overwrite per_job_logs rate_cycle ratecycle read_iolog_chunked
    refill_buffers registerfiles replay_align replay_no_stall replay_redirect replay_scale replay_skip
    replay_time_scale rwmixcycle scramble_buffers significant_figures slat_percentiles softrandommap spr_cs
    spr_num_regions spr_op sqthread_poll sqthread_poll_cpu ss_dur ss_interval ss_ramp stats steadystate_check_interval
    steadystate_duration steadystate_ramp_time thinktime_spin thread trim_backlog trim_backlog_batch trim_verify_zero
    uid uncached unified_rw_reporting unique_filename unit_base unlink uri userspace_reap verify_async
    verify_async_cpus verify_backlog verify_backlog_batch verify_dump verify_fatal verify_header_seed verify_interval
    verify_offset verify_pattern_interval verify_policy verify_state_load verify_state_save verify_write_sequence
    verifysort verifysort_nr write_bw_log write_hist_log write_iolog write_iops_log write_lat_log zero_buffers
""")

_REFUSED_FOR = {
    "reads data back to check it": "verify verify_only verify_pattern trim_percentage",
    "replays a trace, which is the work of `ssdtwin replay`": (
        "read_iolog merge_blktrace_file merge_blktrace_scalars merge_blktrace_iters"
    ),
    "runs a program, which may change the drive": "exec_prerun exec_postrun",
    "spreads a job over several files": "nrfiles opendir",
    "depends on a file system": (
        "fill_device file_append create_only pre_read unlink_each_loop sync_file_range end_syncfs lockfile atomic"
    ),
    "ends or paces a job by its results": (
        "steadystate latency_target max_latency rate_min rate_iops_min ramp_size rate_ignore_thinktime"
    ),
    "ties jobs to each other otherwise than by stonewall": "exitall wait_for flow",
    "holds requests back in the host": (
        "iodepth_batch_complete_min serialize_overlap thinkcycles thinktime_iotime nowait write_barrier"
    ),
    "schedules requests in the host": (
        "ioscheduler cgroup cgroup_weight prio prioclass priohint cmdprio cmdprio_class cmdprio_hint "
        "cmdprio_percentage cmdprio_bssplit"
    ),
    "keeps to zones": (
        "zonemode zonesize zonerange zoneskip zonecapacity read_beyond_wp max_open_zones job_max_open_zones "
        "ignore_zone_limits zone_reset_threshold zone_reset_frequency recover_zbd_write_error write_zone_remainder"
    ),
    "tells the drive where to place data": (
        "write_hint fdp dataplacement data_placement plids fdp_pli plid_select fdp_pli_select dp_scheme"
    ),
    "chooses sizes or offsets in another way": (
        "bs_unaligned bs_is_seq_rand rw_sequencer sprandom random_sequence_stride num_range profile"
    ),
    "changes the commands that the drive gets": (
        "readfua writefua write_mode read_mode verify_mode md_per_io_size pi_act pi_chk apptag apptag_mask deac"
    ),
}
REFUSED = {name: effect for effect, names in _REFUSED_FOR.items() for name in names.split()}

_OFF = ("0", "none")
_OTHER_HARMLESS_VALUES = {
    "iodepth_batch_complete_min": ("0", "1"),
    "ioscheduler": ("none", "noop"),
    "nrfiles": ("1",),
    "num_range": ("1",),
    "read_mode": ("read",),
    "rw_sequencer": ("sequential",),
    "write_mode": ("write",),
}

KNOWN = HONOURED | WITHOUT_EFFECT | REFUSED.keys()


def is_harmless(name: str, value: str) -> bool:
    """Whether this value turns off an option that is otherwise refused."""
    return value in _OTHER_HARMLESS_VALUES.get(name, _OFF)
