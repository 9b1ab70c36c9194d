from tests.harness import footfall, line, write_log


def test_one_of_anything_is_singular(tmp_path):
    log = write_log(tmp_path / "log", [line(0, agent="curl/8.5.0")])
    command = "run", log, "--state", tmp_path / "state", "--flush"
    assert footfall(*command).stdout.startswith(
        "1 line: 1 request, 0 rejected\n1 session closed\n\n"
        "Shares of the 1 session that closed in this run, with 1 request and 100 B\n"
    )
    assert "Skipped 1 line that" in footfall(*command).stderr


def test_the_shares_leave_out_open_sessions_and_say_so(tmp_path):
    closed = [line(n, f"/{n}", agent="curl/8.5.0") for n in range(15)]
    still_open = [line(n, client="192.0.2.2") for n in range(600, 3600, 600)]
    log = write_log(tmp_path / "log", closed + still_open)
    printed = footfall("run", log, "--state", tmp_path / "state").stdout
    assert "20 requests, 0 rejected\n1 session closed, 1 still open" in printed
    assert "closed in this run, with 15 requests and 1.5 kB\n" in printed
    assert "robots 1 100.0 % 15 100.0 % 1.5 kB 100.0 %" in " ".join(printed.split())
