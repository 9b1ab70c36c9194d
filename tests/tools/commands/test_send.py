import gzip
import subprocess

from footfall.streams.kafka.topics import FLUSH_HEADER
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
    wide, huge = "\N{FOOTPRINTS}" * 30_000, "x" * 2_000_000
    result = send(cluster, "-", text="\n".join([line(0), *10 * [wide], huge, line(1)]))
    assert result.returncode == 0, result.stderr
    first, *kept, cut, last = lines_of(await cluster.messages("raw"))
    assert (first, kept, last) == (line(0), 10 * [wide], line(1))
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


def test_a_broker_needs_its_port():
    result = footfall("send", "-", "--broker", "127.0.0.1", status=2)
    assert "'127.0.0.1' is not HOST:PORT" in result.stderr
