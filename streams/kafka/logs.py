"""What a worker says on standard error."""

import logging
import threading

# Without a broker, aiokafka says the same thing a thousand times a second.
REPEAT_SECONDS = 10
# For what the operator wants to hear though nothing is wrong.
OPERATOR_LOG = "footfall.defence"


class Unrepeated(logging.Filter):
    """Lets each of aiokafka's statements speak once in a while."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.name, record.lineno
        if not record.name.startswith("aiokafka"):
            return True
        if is_due := record.created - self._said.get(place, 0) >= REPEAT_SECONDS:
            self._said[place] = record.created
        return is_due


def start_logging() -> None:
    (handler := logging.StreamHandler()).addFilter(Unrepeated())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler]
    )
    logging.getLogger("footfall.streams.kafka.manager").setLevel(logging.INFO)
    logging.getLogger(OPERATOR_LOG).setLevel(logging.INFO)
    # Faust's thread ends in a traceback if it is stopped in an outage, when libraries are silenced.
    threading.excepthook = lambda crash: logging.getLogger("threading").error(
        "a thread failed", exc_info=crash.exc_value
    )
    # It warns of each retry. What retries do not mend is raised, and reported then.
    logging.getLogger("aiokafka.producer.sender").setLevel(logging.ERROR)
