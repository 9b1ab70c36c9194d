from tests.bursts import DISGUISE, HOUR, on_a_site, swarm
from tests.cluster import until
from tests.harness import Bench, line


async def test_a_swarm_too_thin_for_any_one_partition_fires_and_becomes_a_campaign(cluster):
    cluster.set("kafka.partitions=4")
    worker, lines = cluster.start(), on_a_site(swarm(2 * HOUR - 600))
    cluster.send(lines=lines)
    [firing] = await cluster.records("alerts", 1)
    [expected] = Bench().feed(*lines).out["alerts"]
    same = "id", "time", "value", "baseline"
    assert [firing[field] for field in same] == [expected[field] for field in same]
    await cluster.messages("signs", lambda found: any(DISGUISE.encode() in m.key for m in found))

    assert worker.stop() == 0
    worker = await cluster.start("b").ready()
    gauge = 'footfall_alert_firing{kind="robot_spike"} 1.0'
    await until(lambda: gauge in worker.get("/metrics"), "the gauge")
    newcomer = [line(2 * HOUR, f"/c/{n}", "203.0.113.9", DISGUISE) for n in range(9)]
    cluster.send("-", "--flush", lines=newcomer)
    assert [alert["state"] for alert in await cluster.records("alerts", 2)] == [
        "firing",
        "resolved",
    ]

    def named(found):
        return any(m.key == b"203.0.113.9" and b'"campaign-' in m.value for m in found)

    await cluster.messages("verdicts", named)
