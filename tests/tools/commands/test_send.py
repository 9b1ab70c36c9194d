import gzip
import subprocess

from footfall.streams.kafka.topics import FLUSH_HEADER, FORMAT_HEADER
from footfall.streams.stages.intake import LONGEST_LINE
from tests.harness import FOOTFALL, footfall, line, write_log


def send(cluster, *arguments, text=""):
    command = [*FOOTFALL, "send", *arguments, "--broker", cluster.broker, *cluster.options]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def lines_of(messages):
    return b"".join(message.value for message in messages).decode().splitlines()


async def test_files_and_standard_input_arrive_whole_and_in_order(cluster, traffic, tmp_path):
    plain, zipped = write_log(tmp_path / "plain", traffic[:-20]), tmp_path / "zipped.gz"
    zipped.write_bytes(gzip.compress("\n".join([*traffic[-20:-10], ""]).encode()))
    result = send(cluster, plain, zipped, "-", text="\n".join(traffic[-10:]))
    assert result.stdout == f"Sent {len(traffic):,} lines\n"
    messages = await cluster.messages("raw")
    assert lines_of(messages) == traffic
    assert len({message.partition for message in messages}) == 1
    assert 3 < len(messages) < len(traffic) / 100
    assert not any(message.headers for message in messages)


async def test_huge_lines_are_cut_to_fit_and_cost_no_neighbour(cluster):
    wide, huge = "\N{FOOTPRINTS}" * (LONGEST_LINE // 4), "x" * 2_000_000
    result = send(cluster, "-", text="\n".join([line(0), *20 * [wide], huge, line(1)]))
    assert result.returncode == 0, result.stderr
    first, *kept, cut, last = lines_of(await cluster.messages("raw"))
    assert (first, kept, last) == (line(0), 20 * [wide], line(1))
    assert len(cut) == LONGEST_LINE + 1


async def test_a_flush_ends_every_partition_with_one_new_token(cluster):
    cluster.set("kafka.partitions=3")
    tokens = []
    for second in range(2):
        send(cluster, "-", "--flush", text=line(second))
        last = {message.partition: message for message in await cluster.messages("raw")}
        [token] = {dict(last[number].headers)[FLUSH_HEADER] for number in range(3)}
        tokens.append(token)
    assert tokens[0] != tokens[1]


async def test_nothing_is_sent_if_a_file_is_missing(cluster, tmp_path):
    result = send(cluster, write_log(tmp_path / "present", [line(0)]), tmp_path / "absent")
    assert result.returncode == 1
    assert str(tmp_path / "absent") in result.stderr
    assert await cluster.messages("raw") == []


async def test_mixed_forms_are_sent_as_they_are_and_once_with_state(cluster, tmp_path):
    error = "2025/06/01 00:00:01 [error] 7#7: *1 open() failed"
    lines = [error, line(0), f"<190>Jun  1 00:00:01 web1 nginx: {line(1)}", line(2, agent=None)]
    for name, count in ("access.log", 2), ("access.log.1", 4):
        result = send(cluster, write_log(tmp_path / name, lines[:count]), "--state", tmp_path / "s")
        assert result.stdout == "Sent 2 lines\n"
    assert "Skipped 2 lines" in result.stderr
    assert lines_of(await cluster.messages("raw")) == lines


async def test_a_format_travels_in_a_header(cluster):
    form = "$msec|$remote_addr|$request|$status"
    send(cluster, "-", "--format", form, text="1748736000.000|192.0.2.1|GET / HTTP/1.1|200")
    [message] = await cluster.messages("raw")
    assert dict(message.headers) == {FORMAT_HEADER: form.encode()}


def test_a_broker_needs_its_port():
    result = footfall("send", "-", "--broker", "127.0.0.1", status=2)
    assert "'127.0.0.1' is not HOST:PORT" in result.stderr
