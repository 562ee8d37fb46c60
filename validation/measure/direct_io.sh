# Making sure that timed I/O reaches a drive: a file system may accept O_DIRECT and still answer from memory.

no_direct_io() { fail "$target: $1, so the times would be of memory and not of a drive; $2"; }
elsewhere="use a folder on the drive to be measured, under ext4, XFS or Btrfs"
rewrite="use a file that was written in full, as by 'dd if=/dev/urandom of=FILE bs=1M count=1024 conv=fsync'"

file_system_of() { [ -b "$1" ] || findmnt -nro FSTYPE -T "$1" | tail -n 1 | cut -d. -f1; }
attribute() { cat "$1/$2" 2>/dev/null || { [ -e "$1/partition" ] && cat "$1/../$2" 2>/dev/null; } || true; }

# In sysfs, that of a block device or of a file's. Under Btrfs, an overlay or NFS, a file's does not exist.
own_folder() (
    if [ -b "$1" ]; then
        number=$(($(stat -L -c 0x%t "$1"))):$(($(stat -L -c 0x%T "$1")))
    else
        number=$(stat -L -c %d "$1")
        number=$((number >> 8 & 0xfff)):$((number & 0xff | number >> 12 & 0xfff00))
    fi
    echo "/sys/dev/block/$number"
)

# The folders in sysfs of a block device, or of those that hold a file.
devices_holding() (
    own=$(own_folder "$1")
    if [ -e "$own" ]; then
        readlink -f "$own"
    elif [ "$(file_system_of "$1")" = btrfs ]; then
        source=$(readlink -f "$(findmnt -nvo SOURCE -T "$1" | tail -n 1)")
        for members in /sys/fs/btrfs/*/devices; do
            [ ! -e "$members/${source##*/}" ] || readlink -f "$members"/*
        done
    fi
)

# The file behind a loop device, if it can be seen. One on FUSE is taken for the drive, as nbdfuse's is.
backing_of() (
    backing=$(attribute "$1" loop/backing_file)
    [ ! -e "$backing" ] || [ "$(file_system_of "$backing")" = fuse ] || printf '%s\n' "$backing"
)

devices_under() (
    backing=$(backing_of "$1")
    [ -z "$backing" ] || devices_holding "$backing"
    for slave in "$1"/slaves/* "$1"/../slaves/*; do
        [ ! -e "$slave" ] || readlink -f "$slave"
    done
)

device_stack() (
    for device; do
        echo "$device"
        device_stack $(devices_under "$device")
    done
)

# $2 is the subject of the refusal.
check_file_system() {
    file_system=$(file_system_of "$1")
    for unfit in $unfit_file_systems; do
        [ "$file_system" != "$unfit" ] || no_direct_io "$2 on $unfit, which has no direct I/O to a drive" "$elsewhere"
    done
    [ -b "$1" ] || ! grep -qsx data=journal "/proc/fs/ext4/$(basename "$(devices_holding "$1")")/options" ||
        no_direct_io "$2 on a file system that accepts direct I/O but buffers it" "mount it without data=journal"
}

check_target_place() {
    check_file_system "$target" is
    stack=$(device_stack $(devices_holding "$target"))
    for device in $stack; do
        case ${device##*/} in ram* | zram*) no_direct_io "${device##*/} is a RAM disk" "$elsewhere" ;; esac
        backing=$(backing_of "$device")
        [ -z "$backing" ] || check_file_system "$backing" "the file behind ${device##*/} is"
    done
}

# Until the script ends, loop devices pass I/O on to their own drive, and not to the page cache.
use_direct_loops() {
    switched_loops=
    trap 'for loop in $switched_loops; do losetup --direct-io=off "$loop"; done' EXIT
    for device in $stack; do
        [ "$(attribute "$device" loop/dio)" = 0 ] || continue
        [ ! -e "$device/partition" ] || device=${device%/*}
        loop=/dev/${device##*/}
        losetup --direct-io=on "$loop" 2>/dev/null ||
            no_direct_io "the loop device ${loop#/dev/} keeps its file in the page cache" \
                "run 'losetup --direct-io=on $loop' as root, or $elsewhere"
        switched_loops="$switched_loops $loop"
    done
}

# Where filefrag is missing or cannot tell, the counts are left to judge.
check_extents() {
    file=$SSDTWIN_TARGET first_sector=0
    if [ -b "$file" ]; then
        device=$(devices_holding "$file")
        file=$(backing_of "$device")
        [ -n "$file" ] || return 0
        [ ! -e "$device/partition" ] || first_sector=$(cat "$device/start")
        first_sector=$((first_sector + $(attribute "$device" loop/offset) / 512))
    fi
    extents=$(filefrag -sv -b512 "$file" 2>/dev/null) || return 0
    case $(printf '%s\n' "$extents" | awk -F '[ :.]+' -v at=$first_sector -v end=$((first_sector + size_bytes / 512)) '
        sub(/^ */, "") && /^[0-9]+:/ && at < end && $2 <= at && $3 >= at { print; at = $3 + 1 }
        END { if (at < end) print "hole" }' | grep -v encrypted) in
    *unwritten*) no_direct_io "has space that was allocated but never written" "$rewrite" ;;
    *hole*) no_direct_io "has a hole" "$rewrite" ;;
    *encoded*) no_direct_io "is compressed" "make it again in a new folder, on which you have run 'chattr +C'" ;;
    esac
}

check_not_trimmed() {
    device=$(own_folder "$target")
    [ -b "$target" ] && [ "$(attribute "$device" queue/rotational)" = 0 ] && [ -z "$(backing_of "$device")" ] &&
        [ "$(attribute "$device" queue/discard_max_bytes)" != 0 ] || return 0
    zeros=0
    for turn in $(seq 0 $((trim_samples - 1))); do
        block=$((turn * sample_stride % (size_bytes / 4096)))
        dd if="$target" iflag=direct bs=4096 skip=$block count=1 2>/dev/null | tr -d '\0' | grep -qa '' ||
            zeros=$((zeros + 1))
    done
    [ $((100 * (trim_samples - zeros))) -ge $((least_reached_percent * trim_samples)) ] ||
        no_direct_io "$zeros of $trim_samples sampled blocks are zeros, as trimmed ones are" "$rewrite"
}

# Sets `counted` to the devices at the bottom, if all of them keep counts, and `own_reads` if this process's count holds.
choose_counts() {
    counted=
    for device in $stack; do
        [ -z "$(devices_under "$device")" ] || continue
        if [ "$(attribute "$device" queue/iostats)" != 1 ] || ! awk '{ exit $3 + $7 == 0 }' "$device/stat"; then
            counted=
            break
        fi
        counted="$counted $device"
    done
    case $stack:$(file_system_of "$target") in
    /* | :ext[234] | :xfs | :btrfs | :f2fs | :overlay) own_reads=yes ;;
    *) own_reads= ;;
    esac
    [ -r /proc/$$/io ] || own_reads=
    [ -n "$counted$own_reads" ] || note "$unchecked"
}

# Prints the bytes that the devices have read and written, and that this process's ended children have read.
counts() (
    read_bytes=0 written_bytes=0 own_bytes=0
    for device in $counted; do
        set -- $(cat "$device/stat")
        read_bytes=$((read_bytes + $3 * 512)) written_bytes=$((written_bytes + $7 * 512))
    done
    [ -z "$own_reads" ] || own_bytes=$(sed -n 's/^read_bytes: //p' /proc/$$/io)
    echo $read_bytes $written_bytes "$own_bytes"
)

check_share() {
    [ $((100 * $3)) -ge $((least_reached_percent * $2)) ] || {
        rm -f -- "${partial-}"
        no_direct_io "of $2 bytes $1 with direct I/O, only $3 reached the drive" \
            "use a target that is fully written, with no compression, data=journal or cache over the drive"
    }
}

# Takes the bytes read and written since `before` was counted.
check_reached() {
    set -- "$1" "$2" $before $(counts)
    [ -z "$counted" ] || check_share read "$1" $(($6 - $3))
    [ -z "$counted" ] || check_share written "$2" $(($7 - $4))
    [ -z "$own_reads" ] || check_share read "$1" $(($8 - $5))
}

# Enough that it matters little if Btrfs takes the first, which goes into untouched memory, from the page cache.
read_the_start() { dd if="$SSDTWIN_TARGET" of=/dev/null iflag=direct bs=4096 count=64 2>/dev/null; }

# For a target that has been written. A cache would take the first reads in, and answer the second itself.
check_reads_directly() {
    check_extents
    [ -z "$read_only" ] || check_not_trimmed
    read_the_start
    choose_counts
    before=$(counts)
    read_the_start
    check_reached 262144 0
}
