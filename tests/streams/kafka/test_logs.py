from logging import makeLogRecord

from footfall.streams.kafka.logs import Unrepeated


def test_only_the_kafka_client_is_kept_from_repeating_itself():
    sieve = Unrepeated()

    def heard(name, line, seconds):
        records = [makeLogRecord({"name": name, "lineno": line, "created": s}) for s in seconds]
        return [record.created for record in records if sieve.filter(record)]

    assert heard("aiokafka.conn", 7, [100, 101, 109, 110, 111]) == [100, 110]
    assert heard("aiokafka.conn", 8, [111]) == [111]
    assert heard("footfall", 7, [100, 101]) == [100, 101]
