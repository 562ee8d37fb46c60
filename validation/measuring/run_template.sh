#!/bin/sh
# A sweep written by `ssdtwin measure --jobs-only`. It needs Linux and fio, and puts the results beside itself.
#
#   sh run.sh [FOLDER]                   on a scratch file of its own there
#   sh run.sh --destroy-data TARGET      on an existing file or block device, whose data is lost
#   sh run.sh [TARGET]                   if the sweep was written with --read-only
set -eu
# SETTINGS

fail() { printf 'Error: %s\n' "$*" >&2; exit 2; }
note() { printf 'Note: %s.\n' "$*" >&2; }

destroy=no
if [ "${1-}" = --destroy-data ]; then
    [ $# -eq 2 ] || fail "--destroy-data: name the file or block device after it"
    [ -z "$read_only" ] || fail "--destroy-data: this sweep only reads; leave it out"
    destroy=yes
    shift
fi
[ $# -le 1 ] || fail "usage: sh run.sh [--destroy-data] [PATH]"
target=${1-$target}
case $target in /*) ;; *) target=$PWD/$target ;; esac
cd -- "$(dirname -- "$0")"
command -v fio >/dev/null || fail "fio is not installed; install it with 'sudo apt install fio' or the like"
exec 8<.
flock -n 8 || fail "another measurement is writing to $PWD; wait for it to end"
for job in *.fio preconditioning/*.fio; do
    [ ! -e "${job%.fio}.json" ] || fail "$PWD/${job%.fio}.json exists; move the earlier results away first"
done

in_use() { fail "$target: is in use, so it will not be written: $*; end that use, or choose another target"; }

# Swap space, a loop device's backing, or open in a process.
check_unheld() {
    [ -z "$(losetup -n -O NAME -j "$1" | grep -vxF "$2")" ] || in_use "$1 backs a loop device"
    for swap in $(swapon --noheadings --raw --show=NAME); do
        [ ! "$(printf %b "$swap")" -ef "$1" ] || in_use "$1 is swap space"
    done
    for link in /proc/[0-9]*/fd/* /proc/[0-9]*/map_files/*; do
        [ ! "$link" -ef "$1" ] || in_use "$1 is open or mapped in process $(echo "$link" | cut -d/ -f3)"
    done
}

# A shell cannot claim a device from the kernel, so it takes only one on which nothing can be mounted.
check_unused() {
    [ "$(id -u)" = 0 ] || fail "$target: only root can see whether other users' processes have it open; run as root"
    for program in losetup swapon lsblk blkid; do
        command -v $program >/dev/null || fail "$program is needed to check that $target is unused; install it"
    done
    check_unheld "$target" ""
    [ -b "$target" ] || return 0
    stack=$(lsblk -nro NAME,MOUNTPOINT "$target")
    [ "$(echo "$stack" | wc -w)" -eq 1 ] || in_use "it is mounted, or has partitions or holders"
    found=0
    blkid -p "$target" >/dev/null || found=$?
    [ $found -eq 2 ] || fail "$target: holds a file system or the like; if you can lose it, clear it with 'wipefs -a'"
    [ "$(lsblk -dnro TYPE "$target")" != part ] || check_unheld "/dev/$(lsblk -dnro PKNAME "$target")" ""
    backing=$(losetup -n -O BACK-FILE "$target" 2>/dev/null) || backing=
    [ ! -e "$backing" ] || check_unheld "$backing" "$(readlink -f "$target")"
}

check_file_system() {
    case $(stat -f -c %T "$1") in
    tmpfs | ramfs) fail "$1: is in memory, and has no direct I/O to a drive; name a folder on the drive" ;;
    esac
}

whole_drive=no
if [ -d "$target" ] || [ ! -e "$target" ]; then
    [ $destroy$read_only = no ] || fail "$target: is not an existing file or block device"
    if [ ! -d "$target" ]; then
        note "$target does not exist, so the scratch file is on the drive that holds its folder"
        target=$(dirname "$target")
    fi
    [ -d "$target" ] || fail "$target: the folder does not exist; name one on the drive to be measured"
    check_file_system "$target"
    [ $(($(stat -f -c '%a * %S' "$target"))) -ge $((size_bytes + spare_bytes)) ] ||
        fail "$target: has too little free space for a scratch file of $size_bytes bytes"
    scratch=$(mktemp "$target/.ssdtwin-XXXXXXXX")
    exec 9<>"$scratch"
    rm "$scratch"
    fallocate -l "$size_bytes" /proc/self/fd/9 2>/dev/null || truncate -s "$size_bytes" /proc/self/fd/9
else
    [ -f "$target" ] || [ -b "$target" ] || fail "$target: is neither a file nor a block device"
    [ $destroy$read_only != no ] ||
        fail "$target: exists, and measuring writes would destroy its data; name a folder, or put --destroy-data first"
    [ $destroy = no ] || check_unused
    if [ -b "$target" ]; then
        whole_bytes=$(lsblk -bdnro SIZE "$target")
        case $(lsblk -dnro TYPE "$target") in
        disk | loop | raid*) [ $((whole_bytes - size_bytes)) -ge 1048576 ] || whole_drive=yes ;;
        esac
    else
        check_file_system "$target"
        whole_bytes=$(stat -L -c %s "$target")
        [ $destroy = yes ] || [ $(($(stat -L -c '%b * %B' "$target"))) -ge "$whole_bytes" ] ||
            note "the file has holes, and reading a hole does not reach the drive, so these figures are too high"
    fi
    [ "$whole_bytes" -ge "$size_bytes" ] ||
        fail "$target: holds $whole_bytes bytes, and the jobs need $size_bytes; write them again with that --size"
    exec 9<"$target"
fi

export SSDTWIN_TARGET=/proc/self/fd/9 SSDTWIN_STATE=filled SSDTWIN_ENGINE=
for engine in $engines; do
    if fio --readonly --name=trial --filename=$SSDTWIN_TARGET --ioengine="$engine" --allow_file_create=0 --direct=1 \
        --thread --rw=read --bs=64k --size=64k >/dev/null; then
        SSDTWIN_ENGINE=$engine
        break
    fi
done
[ -n "$SSDTWIN_ENGINE" ] || fail "$target: fio cannot read it directly with any of: $engines"

running=
trap '[ -z "$running" ] || kill -KILL $running; rm -f -- "${partial-}"; exit 130' HUP INT TERM

# fio writes JSON even when it is interrupted, so a result takes its name only once it is known to be whole.
run() {
    echo "$1" >&2
    partial=$1.partial
    fio --output-format=json --eta=never $read_only "$1.fio" >"$partial" &
    running=$!
    if ! wait $running || grep -q 'terminating on signal' "$partial"; then
        echo "Error: fio did not finish $1; its output is in $PWD/$partial" >&2
        exit 1
    fi
    running=
    mv "$partial" "$1.json"
}

point() {
    if dd if=$SSDTWIN_TARGET of=/dev/null iflag=direct bs="$2" count=1 2>/dev/null; then
        run "$1"
    else
        note "$1 is left out, because the target cannot read $2 bytes directly"
    fi
}

# $1 says whether the target was overwritten at random.
judge_state() {
    if ! grep -q '"attained" : 1' preconditioning/settle.json; then
        note "random writes had not settled in the time allowed"
    elif [ "$1$whole_drive" = yesyes ]; then
        SSDTWIN_STATE=steady
    fi
    [ $SSDTWIN_STATE = steady ] || note "the drive was not aged, so its random writes may be slower in long use"
}

