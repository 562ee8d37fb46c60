# The volumes that are never overwritten, judged by what util-linux finds on the target. ssdtwin and run.sh both run
# this text. `check_no_volume TARGET BYTES [DISK]` ends by `fail` unless the target is free of them. DISK is the one
# that the target is a partition of.
PATH=${PATH:+$PATH:}/usr/sbin:/sbin

# blkid's classes, which hold md and firmware RAID, LVM, DRBD, LUKS, BitLocker, dm-integrity and dm-verity.
refused_usages=raid,crypto
# Parts of a larger whole that blkid puts in other classes.
refused_types=zfs_member,bcache,bcachefs,ceph_bluestore,DM_snapshot_cow,oracleasm,jbd,xfs_external_log

cannot_probe() {
    fail "$checked: cannot be checked for volumes, so it will not be written: $*"
}

# Sets `found` to one tag of what matches. blkid exits with 2 and no word if there is nothing, and with 8 if there are
# several things.
probe() {
    status=0
    found=$(blkid --probe --output value --match-tag "$@" 2>&1) || status=$?
    case $status:$found in
    0:* | 2:) ;;
    8:*) found="several volumes" ;;
    *) cannot_probe "blkid failed with status $status ($found); check that you can read it" ;;
    esac
}

# $1 names the place, and the rest tells blkid where it is.
check_place() {
    place=$1
    shift
    probe TYPE --usages $refused_usages "$@"
    [ -n "$found" ] || probe TYPE --match-types $refused_types "$@"
    case $found in
    '') ;;
    crypto_LUKS) found="a LUKS volume ($found)" ;;
    LVM*) found="a member of an LVM volume group ($found)" ;;
    linux_raid_member) found="a member of an md array ($found)" ;;
    zfs_member) found="a member of a ZFS pool ($found)" ;;
    *) found="a volume or a member of one ($found)" ;;
    esac
    [ -z "$found" ] || fail "$checked: $place holds $found, so it will not be written; choose another target, or," \
        "if you can lose that whole volume, erase its signatures with 'wipefs --all' first"
    # Only one device of a Btrfs shows among the mounts.
    probe UUID --match-types btrfs "$@"
    [ -z "$found" ] || [ ! -d "/sys/fs/btrfs/$found" ] ||
        fail "$checked: $place holds a member of a mounted btrfs (UUID $found), so it will not be written;" \
            "unmount that, or choose another target"
}

# They are read from the table on the target, since the kernel knows none of an image's. $2 is the size of a sector.
check_partitions() {
    # partx also fails if there is no table. It counts in 512 bytes, whatever the sectors are.
    table=$(partx --show --noheadings --output NR,START,SECTORS ${2:+--sector-size "$2"} - "$probed" 2>/dev/null) ||
        return 0
    while read -r number start sectors; do
        left=$(($1 / 512 - ${start:-0}))
        [ -z "$number" ] || [ $left -le 0 ] || check_place "its partition $number" \
            --offset $((start * 512)) --size $(((sectors < left ? sectors : left) * 512)) "$probed"
    done <<END
$table
END
}

check_no_volume() {
    checked=$1
    case $1 in /*) probed=$1 ;; *) probed=./$1 ;; esac
    for program in blkid partx; do
        case $($program --version 2>&1) in
        *"from util-linux"*) ;;
        *) cannot_probe "util-linux's $program is missing; install util-linux" ;;
        esac
    done
    check_place it "$probed"
    [ -z "${3-}" ] || check_place "its disk $3" "$3"
    if [ -b "$probed" ]; then
        check_partitions "$2"
    else
        check_partitions "$2" 512
        check_partitions "$2" 4096
    fi
}
