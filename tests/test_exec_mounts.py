"""Who can reach a mount, and what is left when a run ends badly."""

import fcntl
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import ssdtwin
from exec_support import as_a_user, fuse, is_mounted, python_words, run_python, started, wait_until  # noqa: F401
from support import PROGRAM, ROOT, command, error_of, tool, unavailable

pytestmark = pytest.mark.slow

SYNCED = "f = os.open('f', os.O_RDWR | os.O_CREAT)\nos.write(f, b'synced' * 50000)\nos.fsync(f)\nos.write(f, b'more')\n"
WAITS = "print(os.getpid(), flush=True)\ntime.sleep(100)"


def waiting_in(folder):
    return started("--device", "null", "--dir", folder, "--cwd", folder, "--", *python_words(SYNCED + WAITS))


def has_ended(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    return True


def test_the_exit_status_is_the_commands_and_json_stays_apart_from_its_output(tmp_path):
    done = command("exec", "--device", "null", "--dir", tmp_path, "--json", "--", "sh", "-c", "echo --json; exit 7")
    assert done.returncode == 7
    assert done.stdout.startswith("{")
    assert '"command_status": 7' in done.stdout
    assert "--json\n" in done.stderr
    assert "read and wrote no data in the folder" in done.stderr


def test_ctrl_c_keeps_all_data_and_gives_the_result(tmp_path):
    with waiting_in(tmp_path) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert "The command was ended by SIG" in process.stdout.read()
        assert process.wait() in (128 + signal.SIGINT, 128 + signal.SIGTERM)
    assert not is_mounted(tmp_path)
    assert (tmp_path / "f").read_bytes() == b"synced" * 50000 + b"more"


def test_a_crash_keeps_all_data_and_stops_what_the_command_left(tmp_path):
    text = f"{SYNCED}if not os.fork():\n    os.setsid()\n    time.sleep(100)\nos.kill(os.getpid(), 9)"
    result = ssdtwin.exec("null", tmp_path, python_words(text), cwd=tmp_path)
    assert result.command_status == -signal.SIGKILL
    assert "the command left 1 process running" in " ".join(result.notices)
    assert not is_mounted(tmp_path)
    assert (tmp_path / "f").read_bytes() == b"synced" * 50000 + b"more"


def test_killing_ssdtwin_ends_the_command_and_clears_the_mount(tmp_path):
    with waiting_in(tmp_path) as process:
        assert "another `ssdtwin exec` is using" in error_of("exec", "--device", "null", "--dir", tmp_path / "in", "ls")
        process.kill()
        wait_until(lambda: has_ended(int(process.first_line)) and not is_mounted(tmp_path))
    assert (tmp_path / "f").read_bytes().startswith(b"synced" * 50000)


DAEMON = "import os, time\nif os.fork():\n    os._exit(0)\nos.setsid()\nprint(os.getpid(), flush=True)\ntime.sleep(100)"


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_idle_daemon_with_no_environment_never_sees_the_real_files(tmp_path, is_killed):
    words = ["sh", "-c", f'env -i "$@"; sleep {100 * is_killed}', "sh", *python_words(DAEMON)]
    with started("--device", "null", "--dir", tmp_path, "--no-keep-changes", "--", *words) as process:
        if is_killed:
            os.killpg(process.pid, signal.SIGKILL)
        wait_until(lambda: not is_mounted(tmp_path))
        assert has_ended(int(process.first_line))


def test_the_command_gets_the_environment_and_signals_that_it_would_get_alone(tmp_path):
    words = ["sh", "-c", "env | sort; grep SigIgn /proc/self/status; ls /proc/self/fd; ulimit -n"]
    variables = {"PATH": os.environ["PATH"], "LANG": "C"}
    alone = subprocess.run(words, env=variables, capture_output=True, text=True).stdout
    lines = command("exec", "--device", "null", "--dir", tmp_path, "--", *words, env=variables).stdout.splitlines()
    assert [each for each in alone.splitlines() if each not in lines] == []


def test_more_files_than_descriptors_give_a_result_and_leave_no_mount(tmp_path):
    script = "for n in $(seq 300); do echo x > f$n; done 2> /dev/null; true"
    words = [PROGRAM, "exec", "--device", "null", "--dir", tmp_path, "--cwd", tmp_path, "--", "bash", "-c", script]
    done = subprocess.run([tool("prlimit"), "--nofile=200", *words], capture_output=True, text=True, check=True)
    assert "raise `ulimit -Hn`" in done.stderr
    assert not is_mounted(tmp_path)
    assert {each.read_text() for each in tmp_path.iterdir()} == {"x\n"}


def test_a_sparse_archive_of_a_file_that_is_being_written_has_its_data(tmp_path):
    run_python("null", tmp_path, f"{SYNCED}assert not os.system('tar -cSf a.tar f')")
    assert b"synced" * 50000 in (tmp_path / "a.tar").read_bytes()


def test_a_stale_mount_is_cleared_by_the_next_run(tmp_path):
    with waiting_in(tmp_path) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        guard = next(pid for pid in children if b"ssdtwin-guard" in Path(f"/proc/{pid}/cmdline").read_bytes())
        for pid in (guard, process.pid, *children):
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
    with pytest.raises(OSError, match="not connected"):
        os.statvfs(tmp_path)
    result = run_python("null", tmp_path, "assert open('f', 'rb').read().startswith(b'synced' * 50000)")
    assert result.notices[0].code == "stale-mount-cleared"
    assert not is_mounted(tmp_path)


def test_another_program_in_the_folder_does_not_keep_the_mount(tmp_path):
    with waiting_in(tmp_path) as process, subprocess.Popen(["sleep", "100"], cwd=tmp_path) as visitor:
        process.terminate()
        assert "another program was in the folder" in process.stderr.read()
        assert visitor.poll() is None
        visitor.kill()
    assert not is_mounted(tmp_path)
    assert (tmp_path / "f").read_bytes().endswith(b"more")


def test_no_other_user_can_reach_the_mount(tmp_path):
    if os.geteuid():
        unavailable("acting as another user needs root")
    with as_a_user() as (home, run):
        (folder := home / "data").mkdir(mode=0o777)
        with waiting_in(folder) as process:
            assert "Permission denied" in run("cat data/f && exit 1; true")
            process.terminate()
            process.wait()
        assert run("cat data/f").startswith("synced")


@pytest.mark.parametrize(
    ("options", "has_files", "syncs"), [("", True, True), ("", False, False), ("--sync", False, True)]
)
def test_an_fsync_reaches_the_real_disk_if_there_are_files_to_lose(tmp_path, options, has_files, syncs):
    (folder := tmp_path / "data").mkdir()
    if has_files:
        (folder / "old").touch()
    watch = [tool("strace"), "-f", "--seccomp-bpf", "-y", "-e", "trace=fsync,syncfs", "-o", tmp_path / "calls"]
    words = [
        "exec",
        "--device",
        "null",
        "--dir",
        folder,
        "--cwd",
        folder,
        *options.split(),
        "--",
        *python_words(SYNCED),
    ]
    if os.geteuid():
        unavailable("tracing a program that mounts needs root")
    subprocess.run([*watch, PROGRAM, *words], check=True, capture_output=True)
    calls = (tmp_path / "calls").read_text().splitlines()
    # The program's own call, and the server's.
    assert sum("fsync(" in each and "/data/f>" in each for each in calls) == 1 + syncs
    assert syncs or "syncfs(" in next(each for each in reversed(calls) if "(" in each and "SIG" not in each)


def test_a_folder_that_another_process_has_locked_is_refused(tmp_path):
    with (tmp_path / "LOCK").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert f"process {os.getpid()} holds a lock on" in error_of("exec", "--device", "null", "--dir", tmp_path, "ls")


def test_a_link_out_of_the_folder_gets_a_notice(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wal").symlink_to(tmp_path)
    (tmp_path / "data/inside").symlink_to("wal2")
    assert ssdtwin.exec("null", tmp_path / "data", ["true"]).notices[0].endswith("not on the modelled drive: wal")
    with pytest.raises(ssdtwin.InputError, match="would really change"):
        ssdtwin.exec("null", tmp_path / "data", ["true"], keep_changes=False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dir": "/"}, "is a part of the system"),
        ({"dir": ""}, "is empty; name a folder"),
        ({"dir": __file__}, "is a file; name a folder"),
        ({"command": "ls -l"}, "give a list of words"),
        ({"command": []}, "give the program and its arguments"),
        ({"command": ["no-such-program"]}, "is not a program on the PATH"),
        ({"device": "wd-zn540"}, "overwrites in place"),
        ({"device": "physical:."}, "this needs a model"),
        ({"keep_changes": False, "sync": True}, "has no effect on a copy"),
        ({"cwd": "nowhere"}, "is not a folder"),
    ],
)
def test_mistakes_are_refused_and_change_nothing(tmp_path, options, cause):
    with pytest.raises(ssdtwin.InputError, match=cause):
        ssdtwin.exec(**{"device": "null", "dir": tmp_path / "new", "command": ["true"]} | options)
    assert not (tmp_path / "new").exists()


def test_without_fuse_the_message_says_what_to_install(tmp_path):
    done = command("exec", "--device", "null", "--dir", tmp_path, "--", "/bin/true", env=os.environ | {"PATH": ""})
    assert done.returncode == 2
    assert "apt install fuse3" in done.stderr


def test_our_declarations_have_the_layout_of_libfuses_own():
    if not Path("/usr/include/fuse3/fuse_lowlevel.h").exists():
        unavailable("libfuse3-dev is not installed")
    operations = "init lookup forget getattr setattr readlink mknod mkdir unlink rmdir symlink rename link open read "
    operations += "write release fsync opendir readdir releasedir fsyncdir statfs access create fallocate"
    fields = {
        ("lf_operations", "fuse_lowlevel_ops"): [f"{name}:{name}" for name in operations.split()],
        ("lf_file", "fuse_file_info"): ["flags:flags", "handle:fh"],
        ("lf_entry", "fuse_entry_param"): ["attributes:attr", "name_valid_s:entry_timeout"],
        ("lf_connection", "fuse_conn_info"): ["want:want", "congestion_threshold:congestion_threshold"],
        ("lf_buffer", "fuse_buf"): ["flags:flags", "data:mem"],
        ("lf_context", "fuse_ctx"): ["thread:pid"],
        ("lf_arguments", "fuse_args"): ["is_allocated:allocated"],
    }
    equal = [
        "offsetof({}, {}) == offsetof(struct {}, {})".format(ours, pair.split(":")[0], theirs, pair.split(":")[1])
        for (ours, theirs), pairs in fields.items()
        for pair in pairs
    ]
    for name in ("ASYNC_READ", "ASYNC_DIO", "WRITEBACK_CACHE", "PARALLEL_DIROPS", "CACHE_SYMLINKS"):
        equal.append(f"LF_CAP_{name} == FUSE_CAP_{name}")
    for name in ("MODE", "UID", "GID", "SIZE", "ATIME", "MTIME", "ATIME_NOW", "MTIME_NOW"):
        equal.append(f"LF_SET_{name} == FUSE_SET_ATTR_{name}")
    text = '#include <stddef.h>\n#include <fuse3/fuse_lowlevel.h>\n#include "simulator/csrc/emulator/fuse/libfuse.h"\n'
    text += "".join(f'_Static_assert({each}, "{each}");\n' for each in equal)
    words = [tool("cc"), "-fsyntax-only", "-DFUSE_USE_VERSION=35", "-D_FILE_OFFSET_BITS=64", f"-I{ROOT}", "-xc", "-"]
    done = subprocess.run(words, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
